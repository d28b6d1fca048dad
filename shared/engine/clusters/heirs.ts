import type { Revision } from "../catalog/revision.ts";
import type { Context } from "../context.ts";
import { KEYS } from "../store/tables.ts";
import { healthOf } from "./health.ts";
import { labelsHashOf } from "./records.ts";
import { isOneCluster } from "./sameness.ts";

/**
 * The name of a cluster in the catalog that may yet turn out to be the one that has left under `key`: it has the same
 * labels, and has never answered, or has only just said that it is the same.
 */
export async function possibleHeirOf(ctx: Context, revision: Revision, key: string): Promise<string | undefined> {
  const gone = (await ctx.tables.clusterRecords.get(KEYS.clusterRecord(key)))?.value;
  if (!gone?.identity) return undefined;
  for (const cluster of revision.clusters.values()) {
    if (!ctx.connections.canAsk(cluster) || labelsHashOf(cluster) !== gone.labels) continue;
    const seen = (await healthOf(ctx, cluster.key))?.seen;
    if (!seen || (seen.as && isOneCluster(seen.as, gone.identity))) return cluster.name;
  }
  return undefined;
}
