// Runs of helm that outlast a call. No process survives one, so helm is started again, and is given the very manifests
// of the stopped run with only those hooks that have not run.

import type { Client } from "../../adapters/kubernetes/client.ts";
import type { Pool } from "../../adapters/programs/pool.ts";
import { type JsonObject, textAt } from "../../model/json.ts";
import { type ObjectRef, objectKey } from "../../model/objects.ts";
import { isRefusal, Refusal } from "../../model/refusal.ts";
import type { ReleaseProgress } from "../../model/release.ts";
import { type Attempt, amend } from "../objects/attempt.ts";
import type { Wanted } from "../objects/wanted.ts";
import { contentOf, historyOf, statusOf, withContent } from "./history.ts";
import { hasResumedHooks, hooksIn, type Remaining, remainingHooks, rendered, withHooks } from "./hooks.ts";
import { revisionOf } from "./marks.ts";
import { objectsIn } from "./post-render.ts";
import { type Command, runHelm } from "./program.ts";
import { FROM_THE_START, type Replay, Tracker } from "./tracker.ts";

export interface Site {
  attempt: Attempt;
  client: Client;
  pool: Pick<Pool, "run">;
}

/** Tells one piece of work on a release from another. Progress counts only for the same. */
type Aim = Pick<ReleaseProgress, "revision" | "content">;

/** How far an earlier call got with this release. */
function progressOf({ inventory }: Attempt, release: ObjectRef): ReleaseProgress | undefined {
  return inventory.get(objectKey(release))?.unfinished;
}

function keepProgress(attempt: Attempt, release: ObjectRef, progress?: ReleaseProgress): void {
  const line = attempt.inventory.get(objectKey(release));
  if (line) line.unfinished = progress;
}

/** The pending revision that an earlier call has left for this very content. It throws where that run cannot go on. */
export function stoppedRevision(
  attempt: Attempt,
  { ref, hash }: Wanted,
  history: JsonObject[],
): JsonObject | undefined {
  const progress = progressOf(attempt, ref);
  if (progress?.content !== hash || (progress.verb !== "install" && progress.verb !== "upgrade")) return undefined;
  const [last, before] = [history.at(-1), history.at(-2)];
  const revision = last ? revisionOf(last) : 0;
  const unbegun = revision < progress.revision && progress.started.length === 0;
  if (unbegun || (revision === progress.revision && statusOf(last) === "deployed")) return undefined;
  if (revision !== progress.revision || statusOf(last) !== `pending-${progress.verb}`) {
    throw cannotGoOn(
      attempt,
      ref,
      `the ${progress.verb} has failed or was undone, and the release is ${statusOf(last)}`,
    );
  }
  if ((before ? revisionOf(before) : 0) === revision - 1) return last;
  throw cannotGoOn(attempt, ref, "the revision before it has left the history");
}

/** Installs or upgrades. `pending` is the record that an earlier call's run has left, if it came so far. */
export async function makeRevision(site: Site, command: Command, aim: Aim, pending?: JsonObject): Promise<void> {
  const progress = progressFor(site, command, aim);
  if (!pending) return run(site, command, progress, FROM_THE_START);
  const content = contentOf(pending);
  const { hooks, begun } = await remaining(site, command, progress, content);
  const objects = [...objectsIn(textAt(content, "manifest")), ...hooks.flatMap(rendered)];
  const replay = { begun, hidden: aim.revision, expired: progress.waitedMs >= command.timeoutMs };
  await run(site, { ...command, postRender: async () => objects }, progress, replay);
}

/** Tests or uninstalls. Helm takes the hooks for those from the record, which is edited for as long as that takes. */
export async function runOnRecord(site: Site, command: Command, aim: Aim): Promise<void> {
  const progress = progressFor(site, command, aim);
  const latest = async (): Promise<JsonObject | undefined> =>
    (await historyOf(site.client, command.release, site.attempt.write.signal)).at(-1);
  const restoreHooks = async (): Promise<void> => {
    const record = await latest();
    const content = record && contentOf(record);
    if (content && hasResumedHooks(content))
      await amend(site.attempt, withContent(record, withHooks(content, hooksIn(content))), record);
  };

  const record = progress.started.length > 0 ? await latest() : undefined;
  const expired = progress.waitedMs >= command.timeoutMs;
  if (!record) {
    await restoreHooks();
    return run(site, command, progress, { ...FROM_THE_START, expired });
  }
  const content = contentOf(record);
  const { hooks, begun } = await remaining(site, command, progress, content);
  await amend(site.attempt, withContent(record, withHooks(content, hooks)), record);
  await run(site, command, progress, { begun, hidden: undefined, expired }).catch(async (error: unknown) => {
    // Where this fails too, the next run mends the record.
    await restoreHooks().catch(() => {});
    throw error;
  });
  await restoreHooks();
}

function progressFor({ attempt }: Site, { verb, release }: Command, { revision, content }: Aim): ReleaseProgress {
  const earlier = progressOf(attempt, release);
  const same = earlier?.verb === verb && earlier.revision === revision && earlier.content === content;
  return same ? earlier : { verb, revision, content, started: [], waitedMs: 0, stoppedBy: attempt.work.limit };
}

async function remaining(
  { attempt }: Site,
  { release }: Command,
  progress: ReleaseProgress,
  content: JsonObject,
): Promise<Remaining> {
  const { backend, write } = attempt;
  const left = await remainingHooks(hooksIn(content), release, progress, (ref) => backend.get(ref, write.signal));
  if (progress.awaited === undefined || left.begun.includes(progress.awaited)) return left;
  throw cannotGoOn(attempt, release, `the hook ${progress.awaited} was removed before its result could be read`);
}

/** Ends the work for good. Trying again would run its hooks again, which is for a person to decide. */
function cannotGoOn(attempt: Attempt, release: ObjectRef, cause: string): Refusal {
  const { stoppedBy } = progressOf(attempt, release) ?? {};
  keepProgress(attempt, release, undefined);
  const message = `helm was stopped by ${stoppedBy}, and cannot go on: ${cause}`;
  return new Refusal("OutOfTime", `${message}; "fairlead retry" starts afresh, hooks included`);
}

async function run(site: Site, command: Command, progress: ReleaseProgress, replay: Replay): Promise<void> {
  const { attempt, client, pool } = site;
  const { verb, release, timeoutMs } = command;
  await pool.run(async () => {
    const tracker = new Tracker(release, progress, replay);
    const soFar = (): ReleaseProgress => ({ ...tracker.progress, stoppedBy: attempt.work.limit });
    try {
      await runHelm(attempt, client, command, tracker);
      // Helm's record says when any other run is over. That a test has passed is only noted afterwards.
      keepProgress(attempt, release, verb === "test" ? { ...soFar(), awaited: undefined } : undefined);
    } catch (error) {
      if (replay.expired)
        throw cannotGoOn(attempt, release, `it was not ready within its timeout of ${timeoutMs / 1000} s`);
      // No timeout ends a run that never comes as far as its record. So its time must not look like progress.
      const unbegun = (verb === "install" || verb === "upgrade") && replay.hidden === undefined && !tracker.hasRecorded;
      if (isRefusal(error, "Interrupted")) keepProgress(attempt, release, unbegun ? progress : soFar());
      else if (tracker.hasRecorded) keepProgress(attempt, release, undefined);
      throw error;
    }
  });
}
