import { forEach } from "../../helpers/concurrency.ts";
import { type Cluster, type ClusterApi, ClusterError, type Query } from "../../model/cluster.ts";
import type { JsonObject } from "../../model/json.ts";
import { isPlatformFault } from "../../model/platform-fault.ts";
import type { Reason } from "../../model/problem.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Revision } from "../catalog/revision.ts";
import { listSteady } from "../catalog/steady-rows.ts";
import type { Context } from "../context.ts";
import type { Health } from "../store/records.ts";
import { KEYS, PARTITIONS } from "../store/tables.ts";

export function healthOf(ctx: Context, cluster: string): Promise<Health | undefined> {
  return ctx.health.get(cluster, async () => (await ctx.tables.health.get(KEYS.health(cluster)))?.value);
}

export async function probeSoon(ctx: Context, cluster: string): Promise<void> {
  const health = await ctx.tables.health.get(KEYS.health(cluster));
  if (health) await ctx.tables.health.reschedule(health, { dueAt: ctx.now() });
}

/** For a new catalog, which may bring clusters or mend their credentials. If it is stopped, the next call does the rest. */
export async function probeAllButReady(ctx: Context, { clusters }: Catalog): Promise<void> {
  const asked = [...clusters.values()].filter(({ cluster }) => ctx.connections.canAsk(cluster));
  const unprobed = new Set(asked.map(({ cluster }) => cluster.key));
  const unready = (await listSteady(ctx, ctx.tables.health, PARTITIONS.health)).filter(
    ({ value }) => unprobed.delete(value.cluster) && value.state !== "ready",
  );
  await forEach(unready, async (health) => {
    if ((health.dueAt ?? Infinity) <= ctx.now()) return;
    ctx.signal.throwIfAborted();
    await ctx.tables.health.reschedule(health, { dueAt: ctx.now() });
  });
  await forEach(unprobed, async (cluster) => {
    ctx.signal.throwIfAborted();
    await probeFirst(ctx, cluster);
  });
}

/** For a cluster without a record. */
export async function probeFirst(ctx: Context, cluster: string): Promise<void> {
  const now = ctx.now();
  await ctx.tables.health.swap(undefined, { cluster, state: "unknown", since: now }, { dueAt: now });
}

/**
 * Whose trouble a request without an answer is. One API group, webhook or slow object can cause that, so the cluster is
 * probed, and is marked unreachable only if that fails too. Otherwise the error is `Unanswered`, or a PlatformFault.
 */
export async function diagnose(
  ctx: Context,
  revision: Revision,
  cluster: Cluster,
  message: string,
): Promise<ClusterError> {
  const health = await healthOf(ctx, cluster.key);
  if (health?.state === "unreachable") return new ClusterError("Unreachable", health.reason?.message ?? message);
  const failure = await ctx.confirmations.get(cluster.key, () => confirm(ctx, revision, cluster));
  return failure ?? new ClusterError("Unanswered", `${message}; the cluster itself answers probes`);
}

async function confirm(ctx: Context, revision: Revision, cluster: Cluster): Promise<ClusterError | undefined> {
  try {
    await ((await ctx.connections.get(ctx, revision, cluster)).api as ClusterApi).probe(ctx.signal);
    return undefined;
  } catch (error) {
    // The cluster may be found ready again at any moment, so only those who wait already share a failure.
    ctx.confirmations.forget(cluster.key);
    if (!(error instanceof ClusterError)) throw error;
    if (ctx.signal.aborted)
      return new ClusterError("Unanswered", "a request failed, and the probe after it was stopped");
    const { code, message } = error;
    if (code === "Unreachable") await markUnreachable(ctx, cluster.key, { code, message });
    return error;
  }
}

/** From here on only `sweep` contacts the cluster, with one probe for each back-off. */
async function markUnreachable(ctx: Context, cluster: string, reason: Reason): Promise<void> {
  const now = ctx.now();
  let changed = false;
  await ctx.tables.health.update(KEYS.health(cluster), (health) => {
    changed = health?.state !== "unreachable";
    return changed ? [{ ...health, cluster, state: "unreachable", reason, since: now }, { dueAt: now }] : undefined;
  });
  ctx.health.forget(cluster);
  if (changed) ctx.log.error({ cluster, reason }, "cluster unreachable");
}

/**
 * Counts a PlatformFault that kept a step from a cluster. Many steps meet the same fault, so it is logged once a
 * minute.
 */
export function reportPlatformFault(
  ctx: Context,
  step: string,
  cluster: string,
  { code, message }: Reason,
): Promise<void> {
  ctx.metrics.count("faults", { step });
  return ctx.noted.get(`fault ${step} ${cluster}`, async () =>
    ctx.log.error({ cluster, reason: { code, message } }, `${step} was put off`),
  );
}

/** Asks a cluster's API, unless the cluster is known to be down. Throws a ClusterError that names the cluster. */
export async function askCluster<Answer>(
  ctx: Context,
  revision: Revision,
  cluster: Cluster,
  ask: (api: ClusterApi) => Promise<Answer>,
): Promise<Answer> {
  const health = await healthOf(ctx, cluster.key);
  if (health?.state === "unreachable") {
    throw new ClusterError("Unreachable", `cluster ${cluster.name}: ${health.reason?.message}`);
  }
  try {
    return await ask((await ctx.connections.get(ctx, revision, cluster)).api as ClusterApi);
  } catch (error) {
    if (!(error instanceof ClusterError) || ctx.signal.aborted) throw error;
    const found = error.code === "Unreachable" ? await diagnose(ctx, revision, cluster, error.message) : error;
    if (isPlatformFault(found)) await reportPlatformFault(ctx, "read", cluster.key, found);
    throw new ClusterError(found.code, `cluster ${cluster.name}: ${found.message}`, { cause: error });
  }
}

export async function listAll(api: ClusterApi, query: Query, signal: AbortSignal): Promise<JsonObject[]> {
  const objects: JsonObject[] = [];
  for await (const page of api.list(query, signal)) objects.push(...page);
  return objects;
}
