// What `sweep` does with each sort of task.

import { forEach } from "../../helpers/concurrency.ts";
import { asFault } from "../../helpers/fault.ts";
import { hashOf } from "../../model/hash.ts";
import { isGroup } from "../../model/identity.ts";
import { ANY_REMOTE } from "../../model/target.ts";
import { withTrace } from "../../model/trace.ts";
import { MANAGEMENT_ORIGIN, publishVersions } from "../catalog/publish.ts";
import { refreshRule } from "../catalog/refresh.ts";
import { probeFirst } from "../clusters/health.ts";
import { isProbed } from "../clusters/probe.ts";
import type { Context } from "../context.ts";
import { wakeParked } from "../deliver/requests.ts";
import { evaluateInstance } from "../evaluate/commit.ts";
import { evaluateGroup, GROUP_INTERVAL_MS } from "../evaluate/group.ts";
import { postMessageLetter, tryMessage } from "../evaluate/index.ts";
import { report } from "../management/report.ts";
import { runAnnouncement } from "../notify/instances.ts";
import { runSender } from "../notify/send.ts";
import { runMarking } from "../repository/marks.ts";
import { runPoll } from "../repository/poll.ts";
import { backOff, HOUR_MS } from "../settings.ts";
import { postLetter } from "../store/letters.ts";
import type { Task, TaskProgress } from "../store/records.ts";
import type { Stored } from "../store/table.ts";
import { instanceId, KEYS } from "../store/tables.ts";
import { copyOf, MOST_STALLS, outOfTime, stallsAfter } from "./progress.ts";
import { searchFirst } from "./reclaim/search.ts";
import { inTurn, type Pace, takeTurn } from "./tasks.ts";
import { tidy } from "./tidy.ts";

/** The management cluster is read at most this often, however fast it changes. */
const OBSERVE_MS = 500;
/** Rendering a large group every second while it fills would cost the square of its size. */
const GROUP_PACE: Pace = {
  turnMs: GROUP_INTERVAL_MS,
  restAfter: (tookMs) => Math.min(3 * tookMs, 10 * GROUP_INTERVAL_MS),
};

/** A task that does not end keeps its progress. If it was added again meanwhile, the new one starts afresh instead. */
export async function runTask(ctx: Context, stored: Stored<Task>): Promise<void> {
  const { progress: earlier = {}, stalls: earlierStalls = 0, ...task } = stored.value;
  const progress = copyOf(earlier);
  const keep = async (retryAt: number): Promise<void> => {
    // A task that was cut short keeps its place in line. Otherwise it would wait behind all the rows that it made due.
    const dueAt = ctx.signal.aborted ? (stored.dueAt ?? ctx.now()) : retryAt;
    const advanced = hashOf(progress) !== hashOf(earlier);
    const stalls = stallsAfter(ctx, earlierStalls, advanced);
    if (stalls >= MOST_STALLS) await giveUp(ctx, stored, task);
    else if (!advanced && stalls === earlierStalls) await ctx.tables.tasks.reschedule(stored, { dueAt });
    else await ctx.tables.tasks.swap(stored, { ...task, progress, stalls }, { dueAt });
  };
  const trace = task.type === "decide" ? task.trace : undefined;
  const dueAt = await withTrace(trace, () => perform(ctx, task, progress)).catch(async (error: unknown) => {
    await keep(ctx.now());
    throw error;
  });
  if (dueAt === undefined) await ctx.tables.tasks.remove(stored);
  else await keep(dueAt);
}

async function giveUp(ctx: Context, stored: Stored<Task>, task: Task): Promise<void> {
  if (task.type === "message") {
    await postMessageLetter(ctx, task, outOfTime(ctx, "handling this event"));
  } else {
    const reason = outOfTime(ctx, `the task "${task.type}"${"rule" in task && task.rule ? ` of ${task.rule}` : ""}`);
    await postLetter(ctx, { id: hashOf(task.id).slice(0, 12), step: "sweep", at: ctx.now(), reason, task });
  }
  await ctx.tables.tasks.remove(stored);
}

/** Gives the time at which to try again, if the task cannot be done now. */
async function perform(ctx: Context, task: Task, progress: TaskProgress): Promise<number | undefined> {
  switch (task.type) {
    case "message":
      return (await tryMessage(ctx, task, progress))
        ? backOff(ctx.now(), task.since, 1000, ctx.settings.retryMaxMs)
        : undefined;
    case "refresh":
      return (await refreshRule(ctx, task.rule, task.catalog, progress))
        ? undefined
        : backOff(ctx.now(), task.since, ctx.settings.settleMs, HOUR_MS);
    case "observe": {
      const { management } = (await ctx.catalogs.current()).revision;
      const turn = management?.catalog ? await takeTurn(ctx, "observe", OBSERVE_MS) : undefined;
      if (turn !== undefined || (await publishObserved(ctx, progress))) return turn;
      return backOff(ctx.now(), task.since, 1000, ctx.settings.retryMaxMs);
    }
    case "tidy":
      return tidy(ctx);
    case "remove":
      return void (await finishRemoval(ctx, task));
    case "poll-rules":
      return runPoll(ctx, task);
    case "mark-commits":
      return runMarking(ctx);
    case "announce":
      return runAnnouncement(ctx, task);
    case "notify":
      return runSender(ctx, task);
    case "report":
      return report(ctx, task);
    case "wake": {
      const clusters = task.cluster ? [task.cluster] : [...(await ctx.catalogs.current()).clusters.keys(), ANY_REMOTE];
      await forEach(clusters, (cluster) => wakeParked(ctx, cluster, task.rule));
      // Another process goes on parking deliveries until its view of the pauses is fresh, so look once more then.
      return onceMoreAt(ctx, task);
    }
    case "turn":
      return undefined;
    case "decide": {
      const { rule, identity, input } = task;
      // Read the catalog afresh. Otherwise: (1) an edit asks for this decision; (2) this worker decides under the catalog
      // before the edit, and finds nothing to write; (3) the task ends, and nothing asks again.
      // Test: "a group that an edit asks for is not decided under the catalog that a worker has cached".
      await ctx.catalogs.reload();
      if (!isGroup(identity)) return void (await evaluateInstance(ctx, rule, identity, input));
      return inTurn(
        ctx,
        instanceId(rule, identity),
        GROUP_PACE,
        async () => void (await evaluateGroup(ctx, rule, identity)),
      );
    }
  }
}

/** The worker that began the removal may have crashed or stalled. A cluster that has returned gets the rows that it lacks. */
async function finishRemoval(ctx: Context, { cluster, key, etag }: Task & { type: "remove" }): Promise<void> {
  await ctx.store.delete(key, etag).catch(asFault);
  const catalog = await ctx.catalogs.reload();
  if (isProbed(ctx, catalog, cluster)) await probeFirst(ctx, cluster);
  if (catalog?.clusters.has(cluster)) await searchFirst(ctx, cluster);
}

/** When caches and indexes will have caught up with what added the task, unless they have. */
function onceMoreAt(ctx: Context, { since }: Task): number | undefined {
  const freshAt = since + 2 * ctx.settings.cacheMs;
  return freshAt > ctx.now() ? freshAt : undefined;
}

/** A weighing keeps its own progress and counts its own stalls, so for the task each of its steps is an advance. */
async function publishObserved(ctx: Context, progress: TaskProgress): Promise<boolean> {
  try {
    return await publishVersions(ctx);
  } catch (error) {
    if (ctx.signal.aborted)
      progress.weighing = (await ctx.tables.weighings.get(KEYS.weighing(MANAGEMENT_ORIGIN)))?.etag;
    throw error;
  }
}
