import { cachedIn, onceForEach } from "../../helpers/cache.ts";
import { selectFrom, selectInNamespace } from "../../match/labels.ts";
import { FLUX_SOURCES } from "../../model/artifact.ts";
import { ClusterError } from "../../model/cluster.ts";
import type { Document } from "../../model/document.ts";
import { hashOf } from "../../model/hash.ts";
import type { JsonObject } from "../../model/json.ts";
import { groupOf, isSecret, type ObjectRef, objectKey } from "../../model/objects.ts";
import type { Requirement } from "../../model/selector.ts";
import { askCluster } from "../clusters/health.ts";
import type { Context } from "../context.ts";
import type { Reads } from "../store/records.ts";
import { TAGS } from "../store/tables.ts";
import { destinationOf, type KnownCluster } from "./clusters.ts";
import { liveDocument } from "./documents.ts";
import type { Revision } from "./revision.ts";

/** Something that a render can read. As JSON it is a key of `Reads`, so its shape is part of the stored format. */
export type Read =
  | ["rule"]
  | ["management"]
  | ["cluster", string]
  | ["select", Requirement[], namespace?: string]
  | ["object", ObjectRef];

/** The fingerprints of what was read from the management cluster start with this. They are polled. */
export const LIVE = "live:";
/** The fingerprint of what could not be read. */
export const UNKNOWN = "unknown";

const hashOnce = onceForEach<object, string>(hashOf);

/** By a cluster's object, which an edit of other clusters leaves the very same. */
const clusterHashes = new WeakMap<JsonObject, { parts: unknown[]; hash: string }>();

/** Once for each revision, too: the parts of a cluster that was rebuilt or restored are never the very same. */
const hashOfCluster = onceForEach((cluster: KnownCluster): string => {
  const parts = [
    cluster.object,
    destinationOf(cluster),
    ...(cluster.twin ? [cluster.twin] : []),
    // For a rule with a pending approval, neither of these shows in the object.
    ...(cluster.paused ? ["paused"] : []),
    ...(cluster.unready ? ["unready"] : []),
  ];
  const known = clusterHashes.get(cluster.object);
  if (known?.parts.length === parts.length && known.parts.every((part, index) => part === parts[index]))
    return known.hash;
  const hash = hashOf(parts);
  clusterHashes.set(cluster.object, { parts, hash });
  return hash;
});

const selections = new WeakMap<Revision, WeakMap<Requirement[], string[]>>();

export function selectClusters(revision: Revision, selector: Requirement[]): string[] {
  const known = selections.get(revision) ?? new WeakMap<Requirement[], string[]>();
  selections.set(revision, known);
  if (!known.has(selector)) {
    const selected = selectFrom(revision.clusters.values(), selector);
    known.set(selector, selected.map(({ key }) => key).sort());
  }
  return known.get(selector) as string[];
}

const selectionsWithin = new WeakMap<Revision, Map<string, string[]>>();
/** Each event may bring a selector of its own. */
const MOST_SELECTIONS = 1000;

export function selectWithin(revision: Revision, namespace: string, selector: Requirement[]): string[] {
  const known = selectionsWithin.get(revision) ?? new Map<string, string[]>();
  selectionsWithin.set(revision, known);
  return cachedIn(known, MOST_SELECTIONS, JSON.stringify([namespace, selector]), () =>
    selectInNamespace(revision.clusters.values(), namespace, selector)
      .map(({ key }) => key)
      .sort(),
  );
}

/** Where an object is to be had: in the catalog, which may lack it, or else in the management cluster. */
function placeOf(
  ctx: Context,
  { documents, standIns, management, source }: Revision,
  ref: ObjectRef,
): { document: Document | undefined } | { management: KnownCluster } {
  if (standIns.has(objectKey(ref))) return { document: documents.get(objectKey(ref)) };
  // Without a namespace, a built-in kind's key is that of "default", whose objects answer for no other namespace.
  const unplaced = documents.get(objectKey({ ...ref, namespace: "" }));
  // Where others write rules and clusters, each in a namespace of their own, no Secret can be in all namespaces.
  const confined = unplaced?.ref.namespace || ((management?.catalog || source.git) && isSecret(ref));
  const document = documents.get(objectKey(ref)) ?? (confined ? undefined : unplaced);
  const isInCatalog = (document && !isBareSource(document)) || !management || !ctx.connections.canAsk(management);
  return isInCatalog ? { document } : { management };
}

/** To wait for an object's content is not the same as to find that the object is missing. */
function fingerprintOf({ standIns }: Revision, ref: ObjectRef, document: Document | undefined): string {
  if (document) return hashOnce(document.object);
  return standIns.has(objectKey(ref)) ? "awaited" : "";
}

/** Finds an object in the catalog, or else in the management cluster. */
export async function findObject(
  ctx: Context,
  revision: Revision,
  ref: ObjectRef,
): Promise<{ document: Document | undefined; fingerprint: string }> {
  const place = placeOf(ctx, revision, ref);
  if ("document" in place) return { ...place, fingerprint: fingerprintOf(revision, ref, place.document) };
  const object = await askCluster(ctx, revision, place.management, (api) => api.get(ref, ctx.signal));
  return { document: object && { ...liveDocument(object), ref }, fingerprint: LIVE + hashOf(object ?? null) };
}

/** What a read would give now, or undefined if only the management cluster can tell. */
export function fingerprintWithoutAsking(
  ctx: Context,
  revision: Revision,
  rule: string,
  text: string,
): string | undefined {
  const read = JSON.parse(text) as Read;
  if (read[0] !== "object") return catalogFingerprint(revision, rule, read);
  const place = placeOf(ctx, revision, read[1]);
  return "document" in place ? fingerprintOf(revision, read[1], place.document) : undefined;
}

/** A Flux source as people write it. Only its copy in the cluster says where its artifact is. */
function isBareSource({ ref, object }: Document): boolean {
  return groupOf(ref.apiVersion) === FLUX_SOURCES && !object.status;
}

export function catalogFingerprint(revision: Revision, rule: string, read: Exclude<Read, ["object", unknown]>): string {
  switch (read[0]) {
    case "rule": {
      const compiled = revision.rules.get(rule);
      // The end of a dry run must reach every delivery.
      return compiled ? compiled.revision + (revision.source.dryRun ? " dry" : "") : "";
    }
    case "management":
      return revision.management?.key ?? "";
    case "cluster": {
      const cluster = revision.clusters.get(read[1]);
      // The same read stands for asking who has this name.
      const others = revision.clusterKeys.get(read[1])?.filter((key) => key !== read[1]) ?? [];
      return (cluster ? hashOfCluster(cluster) : "") + others.join();
    }
    case "select": {
      const [, selector, namespace] = read;
      const keys = namespace ? selectWithin(revision, namespace, selector) : selectClusters(revision, selector);
      return hashOnce(keys);
    }
  }
}

/** What one rule's reads would give now. It asks for each at most once, so make one for each pass. */
export class Fingerprints {
  readonly #known = new Map<string, Promise<string>>();
  readonly #signal: AbortSignal;
  readonly #compute: (read: Read) => Promise<string>;

  constructor(ctx: Context, revision: Revision, rule: string) {
    this.#signal = ctx.signal;
    this.#compute = async (read) => {
      if (read[0] !== "object") return catalogFingerprint(revision, rule, read);
      try {
        return (await findObject(ctx, revision, read[1])).fingerprint;
      } catch (error) {
        if (error instanceof ClusterError) return UNKNOWN;
        throw error;
      }
    };
  }

  of(read: string): Promise<string> {
    if (!this.#known.has(read)) this.#known.set(read, this.#compute(JSON.parse(read) as Read));
    return this.#known.get(read) as Promise<string>;
  }

  async differFrom(reads: Reads): Promise<boolean> {
    // Every pass over a rule's records comes through here.
    this.#signal.throwIfAborted();
    for (const [read, fingerprint] of Object.entries(reads)) if ((await this.of(read)) !== fingerprint) return true;
    return false;
  }
}

/** No catalog gives this fingerprint. */
export const OUTDATED = "outdated";

/**
 * A delivery's earlier reads, such that no catalog agrees with them, not even their own, which returns if an edit is
 * undone. Where only its cluster has changed, it is that read which says so, and a refresh reads no other delivery.
 */
export function outdated(before: Reads, now: Reads, target: string): Reads {
  const isLocalEdit = Object.keys(now).every((read) => now[read] === before[read] || isLocal(read, target));
  return { ...before, [JSON.stringify(isLocalEdit ? ["cluster", target] : ["rule"])]: OUTDATED };
}

export function liveRefOf(read: string): ObjectRef {
  return (JSON.parse(read) as [string, ObjectRef])[1];
}

/** Has the management cluster watched for changes to this kind. Each poll renews the request. */
export async function askForWatch(ctx: Context, { apiVersion, kind }: ObjectRef): Promise<void> {
  const { management } = (await ctx.catalogs.current()).revision;
  if (!management?.catalog) return;
  await ctx.noted.get(`catalog ${management.key} ${apiVersion} ${kind}`, async () => {
    const expiresAt = ctx.now() + 3 * Math.max(ctx.settings.verifyMs, ctx.settings.probeMs) + 120_000;
    await ctx.tables.driftKinds.set({ cluster: management.key, apiVersion, kind, purpose: "catalog" }, { expiresAt });
    ctx.signals.dispatchEvent(new Event("drift"));
  });
}

export function isSelection(read: string): boolean {
  return read.startsWith('["select",');
}

function isLocal(read: string, target: string | undefined): boolean {
  if (target !== undefined) return read === JSON.stringify(["cluster", target]);
  return isSelection(read) || read.startsWith('["cluster",');
}

/**
 * Notes what a rule read, before the record that depends on it is written, so that a change finds the rule. A delivery
 * gives its `target`, and an instance has none.
 */
export async function noteReads(
  ctx: Context,
  rule: string,
  catalog: number,
  reads: Reads,
  target: string | undefined,
): Promise<void> {
  const note = async (read: string, fingerprint: string): Promise<void> => {
    const local = isLocal(read, target) || undefined;
    const dependency = { rule, read, fingerprint, local, notedAt: ctx.now() };
    if (fingerprint.startsWith(LIVE)) {
      const ref = liveRefOf(read);
      await ctx.tables.dependencies.set(dependency, { dueAt: ctx.now() + ctx.settings.probeMs, tag: TAGS.read(ref) });
      return askForWatch(ctx, ref);
    }
    const noted = `${catalog} ${rule} ${read} ${fingerprint} ${local}`;
    return ctx.noted.get(noted, () => ctx.tables.dependencies.set(dependency));
  };
  await Promise.all(Object.entries(reads).map(([read, fingerprint]) => note(read, fingerprint)));
}
