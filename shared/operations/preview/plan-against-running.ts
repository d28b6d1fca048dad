import { randomUUID } from "node:crypto";
import { warningsOn } from "../../engine/catalog/advice.ts";
import type { Catalog } from "../../engine/catalog/catalog.ts";
import { rulesConcerned } from "../../engine/catalog/dependencies.ts";
import { removedAfter } from "../../engine/catalog/head.ts";
import { impactsToApprove } from "../../engine/catalog/pending-approvals.ts";
import { decideStanding, refreshRule } from "../../engine/catalog/refresh.ts";
import type { Revision } from "../../engine/catalog/revision.ts";
import { NOT_READ_YET } from "../../engine/catalog/stand-ins.ts";
import { recentChanges } from "../../engine/clusters/records.ts";
import type { Context } from "../../engine/context.ts";
import { evaluateGroup } from "../../engine/evaluate/group.ts";
import { evaluateEvent } from "../../engine/evaluate/index.ts";
import { relist } from "../../engine/evaluate/relist.ts";
import { PARTITIONS } from "../../engine/store/tables.ts";
import { forEach } from "../../helpers/concurrency.ts";
import { createStamper } from "../../helpers/stamp.ts";
import { ClusterError } from "../../model/cluster.ts";
import { type CloudEvent, RESOURCE_LISTED, WATCH_SOURCE } from "../../model/event.ts";
import { checkEventOnAnyChannel } from "../../model/event-check.ts";
import { hashOf } from "../../model/hash.ts";
import { isHookChannel } from "../../model/hook.ts";
import { stringifyJson } from "../../model/json.ts";
import { objectKey } from "../../model/objects.ts";
import type { PlannedChange, Preview, PreviewRequest } from "../../model/operations.ts";
import { describeReason, errorsOf, type Reason } from "../../model/problem.ts";
import type { Foresight } from "../../model/views/remedies.ts";
import { plannedDecisions } from "../planned-decisions.ts";
import { resolveName } from "../reports.ts";
import { unreadWarnings } from "../unread.ts";
import { changesOf, type Worlds } from "./delivery-changes.ts";
import { proposedRevision } from "./proposal.ts";
import { type Sandbox, sandboxOf } from "./sandbox.ts";
import { unreadSourceWarnings } from "./unread-sources.ts";

/** Within the 29 s and 6 MB of a function's answer. */
const PREVIEW_MS = 20_000;
const MOST_EFFECTS = 1000;
const ANSWER_BYTES = 3 * 1024 * 1024;

/** What other rules, and then some events, would change. The engine's own steps run in a sandbox. */
export function preview(real: Context, request: PreviewRequest): Promise<Preview> {
  return previewAgainst(real, request, async () => {});
}

/** `prepare` may bring the records up to date, once the files and the events have been found valid. */
export async function previewAgainst(
  real: Context,
  request: PreviewRequest,
  prepare: (proposed: Revision, events: CloudEvent[], signal: AbortSignal) => Promise<void>,
): Promise<Preview> {
  const running = await real.catalogs.current();
  const { revision, foreseen } = await proposedRevision(real, running, request);
  const clusters = [...(await recentChanges(real, running)), ...foreseen];
  const result: Preview = {
    decisions: [],
    changes: [],
    effects: [],
    clusters,
    holds: [],
    errors: [],
    warnings: [],
    partial: false,
  };
  const fail = (rule: string, reason: Reason): void => {
    if (reason.code === NOT_READ_YET) return;
    const message = describeReason(reason);
    const known = result.errors.some((error) => error.rule === rule && error.message === message);
    if (!known && result.errors.length < 100) result.errors.push({ rule, message });
  };
  for (const problem of errorsOf(revision.problems)) fail("catalog", problem);
  if (result.errors.length > 0) return result;
  const cluster = resolveName("cluster", request.cluster, [...revision.clusterKeys.keys()]);
  const limits = { ...real.settings.limits, eventBytes: Infinity };
  const events = request.events.map((event) =>
    checkEventOnAnyChannel(
      { ...(cluster && !isHookChannel(event.channel) && { cluster }), ...event },
      limits,
      real.now(),
    ),
  );
  result.warnings = [
    ...revision.problems,
    ...warningsOn(revision, events),
    ...unreadWarnings(revision, running.revision),
  ];

  const timeUp = AbortSignal.timeout(PREVIEW_MS);
  const signal = AbortSignal.any([real.signal, timeUp]);
  const sandbox = sandboxOf(real, running, signal);
  const { ctx } = sandbox;
  try {
    await prepare(revision, events, signal);
    result.holds = (await impactsToApprove(ctx, running, revision, {})).map(({ approval }) => approval);
    const removed = await removedAfter(ctx, running, revision, []);
    await ctx.tables.head.set({ number: running.number + 1, revision: revision.id, holds: [], removed });
    const catalog = (await ctx.catalogs.reload(revision)) as Catalog;
    await takeEffect(sandbox, running, catalog, fail);
    result.warnings.push(...(await unreadSourceWarnings(ctx, catalog)));
    const stamp = createStamper(ctx.now);
    for (const event of events)
      result.decisions.push(...plannedDecisions(event, await evaluateEvent(ctx, event, stamp())));
    await decideGroups(sandbox);

    for (const rule of catalog.bindings.keys()) {
      for (const key of sandbox.overlay.written(PARTITIONS.instances(rule))) {
        const instance = (await ctx.tables.instances.get(key))?.value;
        if (instance?.status === "failed" || instance?.status === "waiting") fail(rule, instance.reason);
      }
    }
    const before = { ctx: sandboxOf(real, running, signal).ctx, catalog: running };
    await collectChanges({ before, after: { ctx, catalog } }, sandbox, result, fail);
  } catch (error) {
    if (!timeUp.aborted) throw error;
    result.partial = true;
  }
  return trimmed(result);
}

/** What `sweep` and `watch` do after a catalog is published. */
async function takeEffect(
  { ctx }: Sandbox,
  running: Catalog,
  catalog: Catalog,
  fail: (rule: string, reason: Reason) => void,
): Promise<void> {
  for (const [rule] of await rulesConcerned(ctx, running, catalog.revision))
    await refreshRule(ctx, rule, catalog.number, {});
  await decideStanding(ctx, catalog);
  const watches = ({ listeners }: Catalog) =>
    listeners.flatMap(({ rule, source, clusters }) =>
      [...clusters].flatMap((cluster) =>
        source.queries.map((query) => ({ rule: rule.key, revision: rule.revision, cluster, query })),
      ),
    );
  const known = new Set(watches(running).map(hashOf));
  const fresh = watches(catalog).filter((watch) => !known.has(hashOf(watch)));
  await forEach(
    new Map(fresh.map((watch) => [hashOf([watch.cluster, watch.query]), watch])).values(),
    async (watch) => {
      const { rule, cluster, query } = watch;
      const attributes = {
        id: randomUUID(),
        source: WATCH_SOURCE,
        type: RESOURCE_LISTED,
        cluster: catalog.nameOf(cluster),
      };
      const event: CloudEvent = { specversion: "1.0", ...attributes, data: { query: { ...query } } };
      await relist(ctx, event, createStamper(ctx.now)(), {}).catch((error: unknown) => {
        if (!(error instanceof ClusterError) || ctx.signal.aborted) throw error;
        fail(rule, { code: error.code, message: error.message });
      });
    },
  );
}

export async function decideGroups({ ctx, overlay }: Sandbox): Promise<Foresight["findings"]> {
  const findings: Foresight["findings"] = [];
  for (const key of overlay.written(PARTITIONS.tasks)) {
    const task = (await ctx.tables.tasks.get(key))?.value;
    if (task?.type !== "decide") continue;
    const { decision } = await evaluateGroup(ctx, task.rule, task.identity);
    for (const finding of decision.plan?.findings ?? []) findings.push({ rule: task.rule, ...finding });
  }
  return findings;
}

async function collectChanges(
  worlds: Worlds,
  { ctx, requested }: Sandbox,
  { changes, effects }: Preview,
  fail: (rule: string, reason: Reason) => void,
): Promise<void> {
  const nameOf = ({ rule, cluster, object }: Pick<PlannedChange, "rule" | "cluster" | "object">): string =>
    `${cluster} ${object} ${rule}`;
  const found = new Map<string, PlannedChange>();
  /** How many deliveries would let go of an object, less those that own the object or would take it up. */
  const balance = new Map<string, number>();
  const count = (name: string, by: number): unknown => balance.set(name, (balance.get(name) ?? 0) + by);
  const stillOwned = new Set<string>();
  try {
    await forEach(requested.values(), async (ref) => {
      const outcome = await changesOf(worlds, ref);
      for (const fault of outcome.faults) fail(ref.rule, fault);
      for (const note of outcome.isNew ? outcome.notes : []) {
        if (effects.length < MOST_EFFECTS) effects.push({ rule: ref.rule, subject: outcome.subject, note });
      }
      for (const { key, change } of outcome.changes) {
        const name = nameOf({ ...change, object: key });
        const goes = change.action === "deleted" || change.action === "released";
        if (change.action !== "changed") count(name, goes ? 1 : -1);
        if (!goes || !found.has(name)) found.set(name, change);
      }
    });
    // Instances may share an object, which the first creates and the last deletes.
    for (const rule of new Set([...found.values()].flatMap((each) => (each.action === "changed" ? [] : [each.rule])))) {
      for await (const { value } of ctx.tables.deliveries.list(PARTITIONS.deliveries(rule))) {
        ctx.signal.throwIfAborted();
        for (const owned of value.inventory) {
          const name = nameOf({ rule, cluster: value.cluster, object: objectKey(owned) });
          if (!owned.uid || !found.has(name)) continue;
          stillOwned.add(name);
          count(name, -1);
        }
      }
    }
  } finally {
    for (const [name, change] of [...found].sort(([a], [b]) => (a < b ? -1 : 1))) {
      const stays =
        change.action === "created"
          ? stillOwned.has(name)
          : change.action !== "changed" && (balance.get(name) ?? 0) < 0;
      if (!stays) changes.push(change);
    }
  }
}

/** Fields are left out before objects are. */
function trimmed(result: Preview): Preview {
  let room = ANSWER_BYTES;
  const fits = (value: unknown): boolean => {
    room -= stringifyJson(value).length;
    return room > 0;
  };
  const listed = result.changes.filter((change) => fits({ ...change, fields: [] }));
  const changes = listed.map((change) => (fits(change.fields) ? change : { ...change, fields: [] }));
  return { ...result, changes, partial: result.partial || room <= 0 || result.effects.length === MOST_EFFECTS };
}
