import { forEach } from "../../helpers/concurrency.ts";
import { type Cluster, ClusterError } from "../../model/cluster.ts";
import { hashOf } from "../../model/hash.ts";
import { objectAt } from "../../model/json.ts";
import { type ObjectRef, objectKey, refOf } from "../../model/objects.ts";
import { CLUSTER_SET } from "../catalog/cluster-sets.ts";
import { objectOf } from "../catalog/documents.ts";
import type { Revision } from "../catalog/revision.ts";
import { askCluster } from "../clusters/health.ts";
import type { Context } from "../context.ts";
import { backOff } from "../settings.ts";
import type { Task } from "../store/records.ts";
import { addTask, inTurn, type Pace, takeTurn } from "../sweep/tasks.ts";
import { reportCluster } from "./cluster-status.ts";
import { catalogQueries, ruleKeyOf, ruleKindOf } from "./kinds.ts";
import { objectsOf } from "./read.ts";
import { reportRule } from "./rule-status.ts";

/** A report on a rule reads all of its records, so one that takes over half a second may have a twentieth of the time. */
const PACE: Pace = { turnMs: 1000, restAfter: (tookMs) => (tookMs > 500 ? 20 * tookMs : 0) };

/** Has `sweep` bring the status of one rule, or of all rules and ClusterSets, up to date in the management cluster. */
export async function askForReport(ctx: Context, rule?: string): Promise<void> {
  const subjects = await subjectsOf(ctx);
  const key = rule && subjects?.ofRule.get(rule);
  if (subjects && (key || !rule)) await addReport(ctx, key);
}

/** The same for a cluster, and for the rules, which may be what its health holds up. */
export async function askForClusterReport(ctx: Context, { object, twin }: Cluster): Promise<void> {
  const subjects = await subjectsOf(ctx);
  if (!subjects) return;
  const keys = [object, ...(twin ? [twin] : [])].map((each) => objectKey(refOf(each)));
  await forEach([undefined, ...keys.filter((key) => subjects.refs.has(key))], (key) => addReport(ctx, key));
}

function addReport(ctx: Context, object: string | undefined): Promise<void> {
  return addTask(ctx, `report/${hashOf(object ?? "")}`, { type: "report", object });
}

/** The objects that get a status, by `objectKey`. */
interface Subjects {
  refs: Map<string, ObjectRef>;
  ofRule: Map<string, string>;
  /** The objects to report on after any change. A cluster that has a status is reported on when its health changes. */
  always: Set<string>;
}

const known = new WeakMap<Revision, Subjects>();

/** Undefined where nothing is reported. */
async function subjectsOf(ctx: Context): Promise<Subjects | undefined> {
  const { revision } = await ctx.catalogs.current();
  if (!revision.management?.catalog || ctx.settings.dryRun || revision.source.dryRun) return undefined;
  if (known.has(revision)) return known.get(revision);
  const subjects: Subjects = { refs: new Map(), ofRule: new Map(), always: new Set() };
  const kinds = catalogQueries(ctx.kinds).filter(({ anyVersion }) => !anyVersion);
  const objects = objectsOf(revision);
  // Only the key is known of an object that was left out.
  for (const key of [...objects.keys(), ...(revision.source.rejected ?? []).map(objectOf)]) {
    const [, kind, namespace = "", name = ""] = /^([^./]+)[^/]*\/(?:(.*)\/)?(.*)$/.exec(key) ?? [];
    const query = kinds.find((each) => each.kind === kind);
    if (!query) continue;
    const ref = { apiVersion: query.apiVersion, kind: query.kind, namespace, name };
    subjects.refs.set(key, ref);
    subjects.ofRule.set(ruleKeyOf(ref), key);
    const hasStatus = Object.keys(objectAt(objects.get(key), "status")).length > 0;
    if (!hasStatus || kind === CLUSTER_SET.kind) subjects.always.add(key);
  }
  known.set(revision, subjects);
  return subjects;
}

/** Gives the time at which to look again, if there is one. */
export async function report(ctx: Context, task: Extract<Task, { type: "report" }>): Promise<number | undefined> {
  const subjects = await subjectsOf(ctx);
  const catalog = await ctx.catalogs.current();
  const { revision } = catalog;
  const { management } = revision;
  const ref = subjects?.refs.get(task.object ?? "");
  if (!subjects || !management || (task.object && !ref)) return undefined;
  if (!ref)
    return (
      (await takeTurn(ctx, task.id, PACE.turnMs)) ?? void (await forEach(subjects.always, (key) => addReport(ctx, key)))
    );

  try {
    return await inTurn(ctx, task.id, PACE, async (restartClock) => {
      const live = await askCluster(ctx, revision, management, (api) => api.get(ref, ctx.signal));
      const { writer } = await ctx.connections.get(ctx, revision, management);
      // A first connection is slow, and says nothing of the next report.
      restartClock();
      if (!live || !writer) return undefined;
      return (ruleKindOf(ctx.kinds, live) ? reportRule : reportCluster)(ctx, { catalog, live, writer });
    });
  } catch (error) {
    if (!(error instanceof ClusterError) || ctx.signal.aborted) throw error;
    const say = async (): Promise<void> =>
      ctx.log.warn({ object: task.object, cause: error.message }, "status not written");
    await ctx.noted.get(`unreported ${ref.kind} ${error.code}`, say);
    return backOff(ctx.now(), task.since, 1000, ctx.settings.verifyMs);
  }
}
