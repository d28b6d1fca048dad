// What the store remembers of each cluster, so that it is known again under another name, and known to be another.

import { onceForEach } from "../../helpers/cache.ts";
import { forEach } from "../../helpers/concurrency.ts";
import { isAgentServer } from "../../model/agent.ts";
import type { Access } from "../../model/cluster.ts";
import { hashOf } from "../../model/hash.ts";
import type { JsonObject } from "../../model/json.ts";
import { labelsOf } from "../../model/objects.ts";
import type { ClusterChange } from "../../model/status.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { lineageOf, presentName } from "../catalog/cluster-keys.ts";
import { VERSION_LABEL } from "../catalog/cluster-kinds/sveltos.ts";
import type { KnownCluster } from "../catalog/clusters.ts";
import type { Revision } from "../catalog/revision.ts";
import { listSteady } from "../catalog/steady-rows.ts";
import type { Context } from "../context.ts";
import { observe } from "../management/watches.ts";
import { TOMBSTONE_MS } from "../settings.ts";
import type { ClusterRecord } from "../store/records.ts";
import { KEYS, PARTITIONS } from "../store/tables.ts";
import { probeSoon } from "./health.ts";

const CHANGES_KEPT = 5;

/** The `uid` of a cluster's own object is no part of the way to the cluster. */
export function wayTo({ access }: KnownCluster): string {
  return hashOfWay(access);
}

/** The version label comes with the first probe, and so says nothing about how the user has labelled the cluster. */
export function labelsHashOf({ object }: KnownCluster): string {
  return hashOfLabels(object);
}

// Each edit asks for both several times for every cluster.
const hashOfWay = onceForEach((access: Access) => hashOf({ ...access, uid: undefined }));
const hashOfLabels = onceForEach((object: JsonObject) => hashOf({ ...labelsOf(object), [VERSION_LABEL]: undefined }));

function isUpToDate(revision: Revision, cluster: KnownCluster, { names, way, labels }: ClusterRecord): boolean {
  const isNamedAlike = names.join() === lineageOf(revision, cluster).names.join();
  return isNamedAlike && way === wayTo(cluster) && labels === labelsHashOf(cluster);
}

/** The record of a cluster in this revision. What probes have found comes from the stored record, which learns it first. */
export function recordOf(revision: Revision, cluster: KnownCluster, stored: ClusterRecord | undefined): ClusterRecord {
  if (stored && isUpToDate(revision, cluster, stored)) return stored;
  const { key, names, upheavals } = lineageOf(revision, cluster);
  const found = stored ?? { upheavals, identity: undefined, changes: [] };
  return { ...found, key, names, way: wayTo(cluster), labels: labelsHashOf(cluster) };
}

function withChange(
  ctx: Context,
  record: ClusterRecord,
  change: ClusterChange["change"],
  message: string,
): ClusterRecord {
  // One restore can be noticed more than once.
  const earlier = record.changes.filter((each) => change !== "restored" || each.change !== "restored");
  return { ...record, changes: [...earlier, { change, message, at: ctx.now() }].slice(-CHANGES_KEPT) };
}

/** Like `recordOf`, with a note of the rename if the name is news. */
function recordIn(ctx: Context, catalog: Catalog, key: string, stored: ClusterRecord | undefined): ClusterRecord {
  const { revision, cluster } = catalog.clusters.get(key) as { revision: Revision; cluster: KnownCluster };
  const record = recordOf(revision, cluster, stored);
  const earlier = record.names.at(-2);
  if (!earlier || (stored && presentName(stored) === cluster.name)) return record;
  return withChange(ctx, record, "renamed", `renamed from ${earlier}: its instances and objects carry on`);
}

/** Changes one record, and logs what has happened to its cluster. */
async function amend(
  ctx: Context,
  key: string,
  change: (record: ClusterRecord | undefined) => ClusterRecord | undefined,
): Promise<void> {
  let news: ClusterRecord["changes"] = [];
  await ctx.tables.clusterRecords.update(KEYS.clusterRecord(key), (record) => {
    const next = change(record);
    news = next?.changes.filter((each) => !record?.changes.includes(each)) ?? [];
    return next && [next];
  });
  for (const { change: what, message } of news) ctx.log.warn({ cluster: key, cause: message }, `cluster ${what}`);
}

/** Brings the records into line with a new catalog. If it is stopped, the next call does the rest. */
export async function recordClusters(ctx: Context, catalog: Catalog): Promise<void> {
  const unrecorded = new Set(catalog.clusters.keys());
  const record = (key: string): Promise<void> => {
    ctx.signal.throwIfAborted();
    return amend(ctx, key, (stored) => recordIn(ctx, catalog, key, stored));
  };
  const rows = await listSteady(ctx, ctx.tables.clusterRecords, PARTITIONS.clusterRecords);
  for (const { value } of rows) unrecorded.delete(value.key);
  const outdated = rows.filter(({ value, expiresAt }) => {
    const known = catalog.clusters.get(value.key);
    const isLeaving = expiresAt !== undefined;
    return known ? isLeaving || !isUpToDate(known.revision, known.cluster, value) : !isLeaving;
  });
  await forEach(outdated, async (stored) => {
    const { key, way } = stored.value;
    const cluster = catalog.clusters.get(key)?.cluster;
    if (!cluster) return ctx.tables.clusterRecords.reschedule(stored, { expiresAt: ctx.now() + TOMBSTONE_MS });
    // The new way may lead to another cluster.
    if (way !== wayTo(cluster)) await probeSoon(ctx, key);
    return record(key);
  });
  await forEach(unrecorded, record);
}

/**
 * Call it before `next` is put in force. Otherwise: (1) a catalog brings a cluster, and objects are delivered there; (2) the
 * next catalog drops the cluster before `sweep` has recorded it; (3) it returns under another name, and is not recognised.
 * Test: "a cluster that leaves before sweep has recorded it is known when it returns under another name".
 */
export async function recordLeavers(ctx: Context, running: Catalog, next: Revision): Promise<void> {
  const leavers = [...running.revision.clusters.keys()].filter((key) => !next.clusters.has(key));
  await forEach(leavers, (key) =>
    amend(ctx, key, (stored) => (stored ? undefined : recordIn(ctx, running, key, stored))),
  );
}

/** Notes the identity that a cluster reports, and counts a rebuild if the cluster had another identity before. */
export function noteIdentity(
  ctx: Context,
  catalog: Catalog,
  key: string,
  identity: NonNullable<ClusterRecord["identity"]>,
): Promise<void> {
  return amend(ctx, key, (stored) => {
    const record = stored ?? recordIn(ctx, catalog, key, stored);
    const { identity: before, upheavals } = record;
    if (!before || before.uid === identity.uid) return { ...record, identity };
    const counted = { ...upheavals, rebuilds: upheavals.rebuilds + 1, rebuiltUnder: before.objectUid };
    const next = { ...record, identity, upheavals: counted };
    if (isAgentServer(before.server) || isAgentServer(identity.server))
      return withChange(ctx, next, "rebuilt", "rebuilt: a new cluster answers under its name, and is filled again");
    if (before.server === identity.server)
      return withChange(ctx, next, "rebuilt", "rebuilt: a new cluster answers at its address, and is filled again");
    const message = `replaced: its kubeconfig now leads to another cluster, which is filled; what ${new URL(before.server).host} holds stays there`;
    return withChange(ctx, next, "replaced", message);
  });
}

/** Each restore makes a new catalog for every cluster, and an agent can make up a sign whenever it is asked. */
const BETWEEN_AGENT_RESTORES_MS = 5 * 60_000;

/**
 * Has every delivery to a cluster checked. An upheaval that is known, and later than `since`, explains the `sign`.
 * Gives false if it is too soon for another restore of this cluster. The caller then has to bring the sign again.
 */
export async function noteRestore(ctx: Context, key: string, sign: string, since: number): Promise<boolean> {
  let isTooSoon = false;
  await amend(ctx, key, (record) => {
    isTooSoon = false;
    if (!record || record.changes.some(({ change, at }) => change !== "renamed" && at > since)) return undefined;
    isTooSoon =
      isAgentServer(record.identity?.server ?? "") &&
      record.changes.some(({ change, at }) => change === "restored" && ctx.now() - at < BETWEEN_AGENT_RESTORES_MS);
    if (isTooSoon) return undefined;
    const upheavals = { ...record.upheavals, restores: record.upheavals.restores + 1 };
    const message = `restored from a backup (${sign}): all its objects are checked`;
    return withChange(ctx, { ...record, upheavals }, "restored", message);
  });
  if (!isTooSoon) await observe(ctx);
  return !isTooSoon;
}

/** What has happened to the catalog's clusters in the last 30 days. Each goes by its first key. */
export async function recentChanges(ctx: Context, catalog: Catalog): Promise<ClusterChange[]> {
  const changes = new Map<string, ClusterChange>();
  for (const { key } of catalog.revision.source.lineages ?? []) {
    const record = (await ctx.tables.clusterRecords.get(KEYS.clusterRecord(key)))?.value;
    const [cluster = key] = catalog.keysBeside(key);
    for (const each of record?.changes.filter(({ at }) => at > ctx.now() - TOMBSTONE_MS) ?? [])
      changes.set(`${cluster} ${each.message}`, { cluster, ...each });
  }
  return [...changes.values()].sort((a, b) => (a.at ?? 0) - (b.at ?? 0));
}
