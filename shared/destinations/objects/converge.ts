import { CONTESTED, type ObjectChange, type Outcome, type Unready } from "../../model/destination.ts";
import type { Owned } from "../../model/inventory.ts";
import { isSecret, type ObjectRef, objectKey } from "../../model/objects.ts";
import { isPlatformFault } from "../../model/platform-fault.ts";
import { Refusal, type RefusalCode } from "../../model/refusal.ts";
import { isRelease } from "../../model/release.ts";
import { makeAmendment } from "./amend.ts";
import type { Attempt } from "./attempt.ts";
import { deliver } from "./deliver.ts";
import { deliverOverlay } from "./overlay.ts";
import { Readiness } from "./readiness.ts";
import { isProfile, stageOf, type Wanted } from "./wanted.ts";
import { withdraw } from "./withdraw.ts";

type Setback = Omit<Outcome, "inventory" | "changes">;

const STATUS: Record<RefusalCode, Outcome["status"]> = {
  Stale: "waiting",
  NamespaceMissing: "waiting",
  Absent: "waiting",
  StepNotReady: "waiting",
  Terminating: "waiting",
  Outdated: "waiting",
  UnknownKind: "waiting",
  Forbidden: "waiting",
  Expired: "waiting",
  Unavailable: "waiting",
  Interrupted: "waiting",
  PlatformFault: "waiting",
  OutOfTime: "failed",
  Invalid: "failed",
  Immutable: "failed",
  Unreadable: "conflict",
  Conflict: "conflict",
  Contested: "conflict",
  Superseded: "superseded",
  Unreachable: "unreachable",
};

/** Delivers what one instance wants and then, if all of it is in place, prunes what it no longer wants. */
export async function converge(attempt: Attempt): Promise<Outcome> {
  // An object that something keeps undoing holds up nothing else, not even pruning. Nor does one that is not there to patch.
  const aside: Setback[] = [];
  const unready: Unready[] = [];
  const undelivered = attempt.work.effect?.spec.areSteps
    ? await deliverAll(attempt, aside, inTurns(attempt, unready))
    : await deliverBoth(attempt, aside);
  const setback = undelivered ?? (await prune(attempt)) ?? (await forgetDeleted(attempt)) ?? aside.at(0);
  const inventory = attempt.write.dryRun ? attempt.work.inventory : [...attempt.inventory.values()];
  // What may yet become ready is looked at again, so it speaks for the rest.
  const first = setback ? undefined : (unready.find(({ isFinal }) => !isFinal) ?? unready[0]);
  return { status: "done", ...setback, ...(first && { unready: first }), inventory, changes: attempt.changes };
}

interface Step {
  ref: ObjectRef;
  run(): Promise<ObjectChange["action"]>;
  /** Asked after the write, also where an earlier call has made that. A Refusal holds up the later steps. */
  check?(): Promise<void>;
  /** The later steps need this one. */
  isAwaited?: boolean;
}

function withRightsOf({ as, subresources, confinement }: Wanted, attempt: Attempt): Attempt {
  if (!as && !subresources && !confinement) return attempt;
  return { ...attempt, write: { ...attempt.write, as, subresources, confinement } };
}

function stepOf(attempt: Attempt, wanted: Wanted): Step {
  const own = withRightsOf(wanted, attempt);
  const run = async (): ReturnType<Step["run"]> => {
    if (wanted.release) return (await attempt.releases()).deliver(own, wanted);
    return wanted.overlay ? deliverOverlay(own, wanted, wanted.overlay) : deliver(own, wanted);
  };
  return { ref: wanted.ref, run };
}

/** The steps in their own order. Those that are written and not ready, and hold up no other, are added to `unready`. */
function inTurns(attempt: Attempt, unready: Unready[]): Step[] {
  return attempt.wanted.map((wanted, index) => {
    const readiness = new Readiness(withRightsOf(wanted, attempt), wanted);
    return {
      ref: wanted.ref,
      isAwaited: wanted.ready !== undefined,
      run: async () => readiness.after(await stepOf(attempt, wanted).run()),
      async check() {
        const found = await readiness.look();
        const holdsUpOthers = wanted.ready !== undefined && index < attempt.wanted.length - 1;
        if (found?.isFinal && holdsUpOthers)
          throw new Refusal("Invalid", `the steps after it cannot go on, since ${found.message}`);
        if (found && holdsUpOthers)
          throw new Refusal("StepNotReady", `the steps after it wait, since ${found.message}`);
        if (found) unready.push({ ...found, message: `${wanted.key}: ${found.message}` });
      },
    };
  });
}

/** A chart may need an object, and an object a chart's kinds, so neither list holds up the other. */
async function deliverBoth(attempt: Attempt, aside: Setback[]): Promise<Setback | undefined> {
  const { amendments = [] } = attempt.work.effect?.spec ?? {};
  const stepsOf = (releases: boolean): Step[] =>
    attempt.wanted.filter(({ release }) => Boolean(release) === releases).map((wanted) => stepOf(attempt, wanted));
  const objects = await deliverAll(attempt, aside, [
    ...stepsOf(false),
    ...amendments.map((amendment) => ({ ref: amendment.ref, run: () => makeAmendment(attempt, amendment) })),
  ]);
  if (objects && isHopeless(objects)) return objects;
  const releases = await deliverAll(attempt, aside, stepsOf(true));
  if (!objects || !releases) return objects ?? releases;
  const unanswered = objects.unanswered || releases.unanswered ? { unanswered: true } : {};
  // The chart that is still to come is the likely reason why a kind is unknown.
  const explains = objects.reason?.code === "UnknownKind" && releases.status !== "failed";
  return { ...(objects.status === "failed" || isHopeless(releases) || explains ? releases : objects), ...unanswered };
}

function isHopeless({ status, reason }: Setback): boolean {
  return (
    status === "unreachable" || status === "superseded" || reason?.code === "Interrupted" || isPlatformFault(reason)
  );
}

async function deliverAll(attempt: Attempt, aside: Setback[], steps: Step[]): Promise<Setback | undefined> {
  const continueOn = attempt.work.effect?.spec.continueOn;
  let first: Setback | undefined;
  for (const { ref, run, check, isAwaited } of steps) {
    const key = objectKey(ref);
    try {
      if (!takeDone(attempt, key)) {
        ensureTime(attempt);
        const action = await run();
        attempt.changes.push({ object: key, action });
      }
      if (check) await check();
    } catch (error) {
      const setback = record(attempt, key, ref, error);
      if (setback.reason?.code === CONTESTED || (setback.reason?.code === "Absent" && !isAwaited)) {
        aside.push(setback);
        continue;
      }
      const unanswered = first?.unanswered || setback.unanswered ? { unanswered: true } : {};
      const goesOn =
        !isHopeless(setback) && (continueOn?.error || (continueOn?.conflict && setback.status === "conflict"));
      if (!goesOn) return { ...setback, ...unanswered };
      // What has failed for good is not tried again, so it must not speak for what may yet succeed.
      first = { ...(!first || first.status === "failed" ? setback : first), ...unanswered };
    }
  }
  return first;
}

async function prune(attempt: Attempt): Promise<Setback | undefined> {
  const { inventory, wanted, wantedUids, changes } = attempt;
  const wantedKeys = new Set(wanted.map(({ key }) => key));
  const missingOrigins = new Set(attempt.work.effect?.policy.missingOrigins);
  const staying: Owned[] = [];
  const going: [string, Owned][] = [];
  for (const [key, entry] of inventory) {
    if (wantedKeys.has(key) && entry.uid) wantedUids.add(entry.uid);
    if (wantedKeys.has(key) || missingOrigins.has(entry.origin)) staying.push(entry);
    else going.push([key, entry]);
  }

  let first: Setback | undefined;
  let stuck: Owned | undefined;
  for (const [key, entry] of going.sort(([, a], [, b]) => stageOf(a) - stageOf(b)).reverse()) {
    // Helm cannot uninstall a release without its kinds, nor without its records, which go with their namespace.
    if (stuck && stageOf(entry) < stageOf(stuck)) break;
    // Only a dry run still lists what it has dealt with.
    if (takeDone(attempt, key)) continue;
    try {
      ensureTime(attempt);
      const result = await withdraw(attempt, key, entry, staying);
      if (result !== "kept") inventory.delete(key);
      if (result === "deleted" || result === "released") changes.push({ object: key, action: result });
    } catch (error) {
      // The object may be gone, so a manifest that comes back must not be taken as already applied.
      inventory.set(key, { ...(inventory.get(key) ?? entry), applied: undefined });
      const setback = record(attempt, key, entry, error);
      const unanswered = first?.unanswered || setback.unanswered ? { unanswered: true } : {};
      if (isHopeless(setback)) return { ...setback, ...unanswered };
      // One object that will not go does not keep the others, but a profile needs its ConfigMaps to the end.
      first = { ...(first ?? setback), ...unanswered };
      if (isProfile(entry)) return first;
      if (isRelease(entry)) stuck = entry;
    }
  }
  return first;
}

/**
 * Looks for the spared objects that an earlier attempt has set out to delete. Otherwise: (1) a deletion gets no answer;
 * (2) the next attempt may prune nothing; (3) the delivery lists an object that is gone.
 * Test: "an attempt that may prune nothing forgets an object whose deletion got no answer".
 */
async function forgetDeleted(attempt: Attempt): Promise<Setback | undefined> {
  const { inventory, backend, work, write } = attempt;
  for (const [key, entry] of inventory) {
    if (!entry.leaving || isRelease(entry) || !work.effect?.policy.missingOrigins.includes(entry.origin)) continue;
    try {
      if (!(await backend.get(entry, write.signal))) inventory.delete(key);
    } catch (error) {
      return record(attempt, key, entry, error);
    }
  }
  return undefined;
}

/** Whether an earlier call has made this step. One object can have several: a manifest, and then amendments. */
function takeDone({ done }: Attempt, key: string): boolean {
  const steps = done.get(key) ?? 0;
  if (steps > 0) done.set(key, steps - 1);
  return steps > 0;
}

function ensureTime({ write }: Attempt): void {
  if (write.signal.aborted) throw new Refusal("Interrupted", "the attempt was stopped");
}

/** Notes a refusal among the changes, and gives what the outcome says about it. */
function record({ work, changes }: Attempt, key: string, ref: ObjectRef, error: unknown): Setback {
  if (!(error instanceof Refusal)) throw error;
  const status = STATUS[error.code];
  if (status === "conflict" || status === "failed") changes.push({ object: key, action: status });
  const detail = error.detail === undefined || work.secret || isSecret(ref) ? "" : `: ${error.detail}`;
  const message = isPlatformFault(error) ? error.message : `${key}: ${error.message}${detail}`;
  return { status, reason: { code: error.code, message }, ...(error.unanswered && { unanswered: true }) };
}
