import { type ClusterApi, ClusterError, type Sighting } from "../../model/cluster.ts";
import { Halt } from "../../model/halt.ts";
import { hashOf } from "../../model/hash.ts";
import type { JsonObject } from "../../model/json.ts";
import { isSecret } from "../../model/objects.ts";
import { isPlatformFault } from "../../model/platform-fault.ts";
import { type Reason, SourceError } from "../../model/problem.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { type ClusterCheck, type KnownCluster, showsVersion } from "../catalog/clusters.ts";
import type { Revision } from "../catalog/revision.ts";
import type { Context } from "../context.ts";
import { wakeParked } from "../deliver/requests.ts";
import { askForClusterReport } from "../management/report.ts";
import { observe } from "../management/watches.ts";
import { announceCluster } from "../notify/surroundings.ts";
import { backOff, beatOf, jittered } from "../settings.ts";
import type { Health } from "../store/records.ts";
import { KEYS } from "../store/tables.ts";
import { reportPlatformFault } from "./health.ts";
import { catalogFor } from "./newest.ts";
import { paceOf } from "./pace.ts";
import { recognise } from "./recognise.ts";
import { removeClusterRow } from "./removal.ts";
import { hasOutlivedItsCluster } from "./sameness.ts";

const REBUILT_BEHIND_AGENT =
  'its agent now reports another cluster; if it was rebuilt, run "fairlead join-token --revoke" and give the agent a new token';

/** Probes one cluster, records the result, and wakes the deliveries that waited for the cluster. */
export function probe(ctx: Context, key: string): Promise<void> {
  return ctx.probes.run(() => probeNow(ctx, key));
}

async function probeNow(ctx: Context, key: string): Promise<void> {
  ctx.signal.throwIfAborted();
  const stored = await ctx.tables.health.get(KEYS.health(key));
  const catalog = await catalogFor(ctx, (cached) => isProbed(ctx, cached, key));
  const known = catalog.clusters.get(key);
  if (!known || !isProbed(ctx, catalog, key)) return stored && removeClusterRow(ctx, stored);

  const previous = stored?.value;
  const { answer, ...found } = await examine(ctx, known.revision, known.cluster, previous);
  // A whole fleet's probes may be under way when a function's time is up, and all their writes would outlast the call.
  // One that stops before its result is stored is still due, so the next call makes it again.
  ctx.signal.throwIfAborted();
  const seen = answer ? await recognise(ctx, catalog, known.cluster, previous, answer.sighting) : previous?.seen;
  ctx.signal.throwIfAborted();
  const now = ctx.now();
  const health = { ...healthAfter(ctx, known.cluster, previous, found), seen };
  const retryAt = backOff(now, health.since, 500, ctx.settings.retryMaxMs);
  const dueAt =
    health.state === "ready"
      ? now + paceOf(ctx, catalog, key).probeMs
      : health.state === "unknown"
        ? jittered(key, now, retryAt)
        : retryAt;
  // A delivery may have found the outage that this probe ends.
  if (previous?.state === "unreachable" && health.state !== "unreachable") await announceCluster(ctx, catalog, key);
  // Probe again if the record has changed. Otherwise: (1) this probe gets its answer; (2) the cluster goes down, and a
  // delivery marks the cluster unreachable; (3) this probe overwrites that mark with its older "ready".
  if (!(await ctx.tables.health.swap(stored, health, { dueAt }))) return probeNow(ctx, key);
  if (hashOf(health) !== hashOf({ ...previous, seen })) {
    ctx.health.forget(key);
    const { state, reason } = health;
    const level = reason ? "error" : "info";
    if (!health.down || previous?.down) ctx.log[level]({ cluster: key, reason }, `cluster ${state}`);
    else ctx.log.error({ cluster: key, reason }, "cluster down");
    if (state === "ready" && previous?.state !== "ready") await wakeParked(ctx, key);
    if (health.down !== previous?.down && catalog.revision.clusterSets.size > 0) await observe(ctx);
    await askForClusterReport(ctx, known.cluster);
  }
  await announceCluster(ctx, catalog, key);
  if (showsVersion(known.cluster) && health.version !== catalog.revision.source.versions[key]) {
    if (known.revision === catalog.revision) await observe(ctx);
  }
}

export function isProbed({ connections }: Context, catalog: Catalog | undefined, key: string): boolean {
  const known = catalog?.clusters.get(key);
  return known !== undefined && connections.canAsk(known.cluster);
}

type Finding = Pick<Health, "state" | "reason" | "version">;

function healthAfter(ctx: Context, cluster: KnownCluster, previous: Health | undefined, found: Finding): Health {
  const now = ctx.now();
  const since = previous?.state === found.state ? previous.since : now;
  const health = { ...found, cluster: cluster.key, since };
  // A probe that did not get to ask brings the cluster neither nearer to being down, nor back.
  if (found.state === "unknown") return { ...health, failingSince: previous?.failingSince, down: previous?.down };
  // The network words one outage in many ways, and each would be written to the log and into statuses.
  const same = previous?.state !== "unknown" && [previous?.reason, found.reason].every(isNetworkFault);
  const failingSince = found.reason && (previous?.failingSince ?? now);
  const downAt = (failingSince ?? Infinity) + (cluster.failureThreshold - 1) * beatOf(ctx.settings);
  return { ...health, reason: same ? previous?.reason : found.reason, failingSince, down: downAt <= now || undefined };
}

function isNetworkFault(reason: Reason | undefined): boolean {
  return /ECONNRESET|ECONNREFUSED|socket/.test(reason?.message ?? "");
}

async function examine(
  ctx: Context,
  revision: Revision,
  cluster: KnownCluster,
  previous: Health | undefined,
): Promise<Finding & { answer?: { sighting: Sighting | undefined } }> {
  const knownVersion = previous?.version;
  try {
    const api = (await ctx.connections.get(ctx, revision, cluster)).api as ClusterApi;
    const { version, ...answer } = (await askBriefly(ctx, api, previous)) ?? (await askInFull(ctx, api));
    if (answer.sighting && (await hasOutlivedItsCluster(ctx, cluster.key, previous?.seen?.as, answer.sighting)))
      throw new ClusterError("Unreachable", REBUILT_BEHIND_AGENT);
    const unready = knownVersion ? undefined : await firstFailure(ctx, api, cluster, "readinessChecks");
    if (unready) return { state: "not-ready", reason: unready, answer };
    return { state: "ready", version, reason: await firstFailure(ctx, api, cluster, "livenessChecks"), answer };
  } catch (error) {
    ctx.signal.throwIfAborted();
    if (!(error instanceof ClusterError)) throw error;
    const reason = { code: error.code, message: error.message };
    if (!isPlatformFault(reason)) return { state: "unreachable", version: knownVersion, reason };
    await reportPlatformFault(ctx, "probe", cluster.key, reason);
    return { state: "unknown", version: knownVersion, reason };
  }
}

type Answer = { version: string; sighting: Sighting | undefined };

async function askInFull({ signal }: Context, api: ClusterApi): Promise<Answer> {
  // A label value cannot hold the "+" of v1.34.3+k3s1.
  const version = (await api.probe(signal)).replace(/[-+].*/, "");
  return { version, sighting: await api.identify(signal) };
}

/** One request instead of four, while a ready cluster goes on saying who it is. Undefined calls for the full probe. */
async function askBriefly(ctx: Context, api: ClusterApi, previous: Health | undefined): Promise<Answer | undefined> {
  if (!previous) return undefined;
  const { state, version, seen } = previous;
  if (state !== "ready" || !version || seen?.as?.resourceVersion === undefined) return undefined;
  const { roundMs } = paceOf(ctx, await ctx.catalogs.current(), previous.cluster);
  if (Math.floor(seen.at / roundMs) !== Math.floor(ctx.now() / roundMs)) return undefined;
  const sighting = await api.identify(ctx.signal);
  return sighting?.uid === seen.as.uid && sighting.server === seen.as.server ? { version, sighting } : undefined;
}

async function firstFailure(
  ctx: Context,
  api: ClusterApi,
  cluster: KnownCluster,
  field: "readinessChecks" | "livenessChecks",
): Promise<Reason | undefined> {
  for (const check of cluster[field]) {
    const fault = await runCheck(ctx, api, cluster, check);
    if (fault !== undefined) return { code: "CheckFailed", message: `${field} "${check.name}": ${fault}` };
  }
  return undefined;
}

async function runCheck(
  ctx: Context,
  api: ClusterApi,
  cluster: KnownCluster,
  { selectors, condition }: ClusterCheck,
): Promise<string | undefined> {
  const guard = await ctx.controls.guard();
  const script = { key: `SveltosCluster/${cluster.name}`, revision: hashOf(cluster.object.spec) };
  const secret = selectors.some(({ query }) => isSecret(query));
  const decide = (resources: JsonObject[]): ReturnType<typeof condition> => {
    try {
      return condition(resources);
    } catch (error) {
      if (!(error instanceof SourceError)) throw error;
      throw new Halt("Fail", { code: error.code, message: error.describe(secret) });
    }
  };
  try {
    const resources: JsonObject[] = [];
    for (const { query, missOf } of selectors) {
      for await (const page of api.list(query, ctx.signal)) {
        for (const object of page) if (!guard(script, () => missOf(object))) resources.push(object);
      }
    }
    const { pass, message } = guard(script, () => decide(resources));
    return pass ? undefined : (!secret && message) || "did not pass";
  } catch (error) {
    // What the check reads may hang by itself. If the whole cluster does, this throws.
    if (error instanceof ClusterError && error.code === "Unreachable") await api.probe(ctx.signal);
    if (error instanceof Halt || (error instanceof ClusterError && !isPlatformFault(error))) return error.message;
    throw error;
  }
}
