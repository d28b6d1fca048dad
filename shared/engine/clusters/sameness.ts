import { isAgentServer } from "../../model/agent.ts";
import type { Sighting } from "../../model/cluster.ts";
import type { Context } from "../context.ts";
import { KEYS } from "../store/tables.ts";

type Identity = Pick<Sighting, "uid" | "server">;

/**
 * Whether two names have led to one cluster. An agent can report any `uid`, and would inherit the instances of the cluster
 * that has it. So its word counts only where both sightings came through the same key, which stands in for the server.
 */
export function isOneCluster(a: Identity, b: Identity): boolean {
  return a.uid === b.uid && (a.server === b.server || !(isAgentServer(a.server) || isAgentServer(b.server)));
}

/** A key lives in its cluster and goes with it. An agent outside the cluster, or a restored Secret, would keep the key alive. */
export async function hasOutlivedItsCluster(
  ctx: Context,
  key: string,
  last: Identity | undefined,
  now: Identity,
): Promise<boolean> {
  if (!isAgentServer(now.server)) return false;
  // The last probe may have got no identity.
  const known = last ?? (await ctx.tables.clusterRecords.get(KEYS.clusterRecord(key)))?.value.identity;
  return known?.server === now.server && known.uid !== now.uid;
}
