// Works out which of the clusters that fairlead has known is which cluster of a new revision.

import { forEach } from "../../helpers/concurrency.ts";
import { type ClusterApi, ClusterError, NO_UPHEAVALS, type Sighting } from "../../model/cluster.ts";
import { presentName, unusedKey } from "../catalog/cluster-keys.ts";
import type { KnownCluster } from "../catalog/clusters.ts";
import type { Revision } from "../catalog/revision.ts";
import { listSteady } from "../catalog/steady-rows.ts";
import type { Context } from "../context.ts";
import type { ClusterRecord, Lineage } from "../store/records.ts";
import { PARTITIONS } from "../store/tables.ts";
import { labelsHashOf, recordOf, wayTo } from "./records.ts";
import { isOneCluster } from "./sameness.ts";

/** An edit waits this long for a new cluster to say who it is. One that says so later is recognised then. */
const ASKING_MS = 3000;

/** A cluster of the new revision, with the records that are known to be its own. */
interface Heir {
  cluster: KnownCluster;
  way: string;
  identity: Pick<Sighting, "uid" | "server"> | undefined;
  records: ClusterRecord[];
}

/**
 * The lineages that `next` should have. Each record goes to the first of these clusters that there is:
 * 1. the one with its name and the same way to it, as after most edits;
 * 2. the one with its name, if that is the same cluster. So of two names for one cluster, each stays itself;
 * 3. one without records that is the same cluster, which is a rename;
 * 4. the one with its name, if that has no records, which is a replacement;
 * 5. the same cluster under a name that has records already, and the same labels. That is a rename during which both
 *    names were in the catalog, or the new one could not be reached. Both keys go on, since objects bear marks of both.
 */
export async function traceLineages(ctx: Context, running: Revision | undefined, next: Revision): Promise<Lineage[]> {
  const records = await knownRecords(ctx, running);
  const heirs = new Map<string, Heir>();
  for (const cluster of next.clusters.values()) {
    if (!heirs.has(cluster.name))
      heirs.set(cluster.name, { cluster, way: wayTo(cluster), identity: undefined, records: [] });
  }
  const unclaimed = new Set(records.values());
  const pass = (heirOf: (record: ClusterRecord) => Heir | undefined): void => {
    for (const record of unclaimed) {
      const heir = heirOf(record);
      if (!heir) continue;
      heir.records.push(record);
      unclaimed.delete(record);
    }
  };
  const namesake = (record: ClusterRecord): Heir | undefined => heirs.get(presentName(record));

  pass((record) => (namesake(record)?.way === record.way ? namesake(record) : undefined));
  const unsettled = [...heirs.values()].filter((heir) => heir.records.length === 0);
  for (const heir of heirs.values()) heir.identity = heir.records.find(({ identity }) => identity)?.identity;
  await askWhoTheyAre(ctx, next, unsettled, [...unclaimed]);

  pass((record) => unsettled.find((heir) => heir === namesake(record) && isSame(record, heir)));
  pass((record) => {
    const isTaken = (heir: Heir): boolean => heir.records.some((other) => presentName(other) !== presentName(record));
    const candidates = unsettled.filter((heir) => !isTaken(heir) && isSame(record, heir));
    return candidates.find(({ cluster }) => labelsHashOf(cluster) === record.labels) ?? candidates[0];
  });
  const vacant = unsettled.filter((heir) => heir.records.length === 0);
  pass((record) => vacant.find((heir) => heir === namesake(record)));
  pass((record) =>
    [...heirs.values()].find((heir) => isSame(record, heir) && labelsHashOf(heir.cluster) === record.labels),
  );

  return [...heirs.values()].flatMap((heir) => lineagesOf(heir, records, running?.management?.key));
}

/** By key. A record is written only after its catalog is in force, so the running revision has the last word. */
async function knownRecords(ctx: Context, running: Revision | undefined): Promise<Map<string, ClusterRecord>> {
  const stored = new Map<string, ClusterRecord>();
  for (const { value } of await listSteady(ctx, ctx.tables.clusterRecords, PARTITIONS.clusterRecords))
    stored.set(value.key, value);
  const records = new Map<string, ClusterRecord>();
  for (const [key, cluster] of running?.clusters ?? [])
    records.set(key, recordOf(running as Revision, cluster, stored.get(key)));
  for (const [key, record] of stored) if (!records.has(key)) records.set(key, record);
  return records;
}

/**
 * Where either side has not said who it is, the same kubeconfig or directory has to do. So it does for another `uid` at
 * the same address: that cluster was both rebuilt and renamed between two probes, and the next probe finds the rebuild.
 */
function isSame({ identity, way }: ClusterRecord, heir: Heir): boolean {
  if (!identity || !heir.identity) return way === heir.way;
  return isOneCluster(identity, heir.identity) || (way === heir.way && identity.server === heir.identity.server);
}

/** Asks only the clusters that could have been renamed. */
function askWhoTheyAre(ctx: Context, revision: Revision, heirs: Heir[], unclaimed: ClusterRecord[]): Promise<void> {
  const signal = AbortSignal.any([ctx.signal, AbortSignal.timeout(ASKING_MS)]);
  return forEach(heirs, async (heir) => {
    const { cluster } = heir;
    const mayInherit = unclaimed.some((record) => record.identity && presentName(record) !== cluster.name);
    if (!mayInherit || !ctx.connections.canAsk(cluster)) return;
    try {
      const { api } = await ctx.connections.get(ctx, revision, cluster);
      heir.identity = await (api as ClusterApi).identify(signal);
    } catch (error) {
      ctx.signal.throwIfAborted();
      if (!(error instanceof ClusterError)) throw error;
    }
  });
}

/** None for a cluster that goes by its name and to which nothing has happened. */
function lineagesOf(
  { cluster: { name }, records }: Heir,
  known: Map<string, ClusterRecord>,
  management: string | undefined,
): Lineage[] {
  const lineages = records
    .sort((a, b) => Number(b.key === management) - Number(a.key === management))
    .map(({ key, names, upheavals }) => ({ key, names: [...names.filter((each) => each !== name), name], upheavals }));
  if (lineages.length === 0) lineages.push({ key: unusedKey(name, known), names: [name], upheavals: NO_UPHEAVALS });
  const isPlain = ({ key, names, upheavals }: Lineage): boolean =>
    key === name && names.length === 1 && upheavals.rebuilds + upheavals.restores === 0;
  return lineages.every(isPlain) ? [] : lineages;
}
