// Which objects of a cluster may hold a secret in any field, a name or a label too. A plan is told that there is no such object.
import { listAll } from "../../../engine/clusters/health.ts";
import type { Context } from "../../../engine/context.ts";
import type { Delivery } from "../../../engine/store/records.ts";
import { KEYS } from "../../../engine/store/tables.ts";
import { Cache, cachedIn } from "../../../helpers/cache.ts";
import { type ClusterApi, ClusterError } from "../../../model/cluster.ts";
import { textWithoutHidden } from "../../../model/hidden.ts";
import type { Owner } from "../../../model/inventory.ts";
import { at, isObject, type JsonObject, objectAt, textAt } from "../../../model/json.ts";
import { type ObjectRef, objectKey, refOf } from "../../../model/objects.ts";

/** A Pod has three above it at most: its Job, its CronJob and a release. An operator's objects may have more. */
const MOST_ANCESTORS = 8;

/** Whether a delivery that has read a secret wrote this very object, or may have. */
export async function isWrittenFromSecret(real: Context, cluster: string, object: JsonObject): Promise<boolean> {
  // Helm's record of a release has the release's name, and its marks in another form.
  const metadata = objectAt(real.marks.withReleases([object])[0], "metadata");
  // Nothing says what went into an object that was let go of, nor which release a chart's hook belongs to.
  if (real.marks.wasReleased(metadata) || at(metadata, "annotations", "helm.sh/hook")) return true;
  const deliveries = await deliveriesOf(real, cluster, real.marks.ownersOf(metadata));
  // Nor does anything without a record, as for another installation's object.
  return deliveries.some((delivery) => delivery?.secret !== false);
}

function deliveriesOf(
  { tables }: Context,
  cluster: string,
  owners: Omit<Owner, "installation">[],
): Promise<(Delivery | undefined)[]> {
  return Promise.all(
    owners.map(
      async ({ rule, instance }) => (await tables.deliveries.get(KEYS.delivery({ rule, instance, cluster })))?.value,
    ),
  );
}

export type AncestryIn = (cluster: string, api: ClusterApi) => Ancestry;

/** One Ancestry for each cluster. They serve one plan, since they keep what they have read. */
export function ancestries(real: Context): AncestryIn {
  const made = new Map<string, Ancestry>();
  return (cluster, api) => cachedIn(made, Infinity, cluster, () => new Ancestry(real, cluster, api));
}

/** Like `isWrittenFromSecret`, for an object of a live cluster, or for whatever that object was made from. */
export class Ancestry {
  readonly #real: Context;
  readonly #cluster: string;
  readonly #api: ClusterApi;
  readonly #found: Cache<JsonObject[]>;

  constructor(real: Context, cluster: string, api: ClusterApi) {
    this.#real = real;
    this.#cluster = cluster;
    this.#api = api;
    this.#found = new Cache(real.now);
  }

  async holdsSecret(object: JsonObject, signal: AbortSignal): Promise<boolean> {
    try {
      return (await this.#descendsFromSecret(object, signal, 0)) || (await this.#isInSecretNamespace(object, signal));
    } catch (error) {
      // The error could name the owner.
      if (error instanceof ClusterError) return true;
      throw error;
    }
  }

  async #descendsFromSecret(object: JsonObject, signal: AbortSignal, depth: number): Promise<boolean> {
    if (depth > MOST_ANCESTORS || (await isWrittenFromSecret(this.#real, this.#cluster, object))) return true;
    const makers = await Promise.all([
      ...sourcesOf(object).map((ref) => this.#get(ref, signal)),
      ...this.#releaseOf(object, signal),
    ]);
    if (makers.some((found) => found.length === 0)) return true;
    for (const maker of makers.flat()) if (await this.#descendsFromSecret(maker, signal, depth + 1)) return true;
    return false;
  }

  /** Whether the name of the object's namespace, or of a Namespace itself, was made from a secret. */
  async #isInSecretNamespace(object: JsonObject, signal: AbortSignal): Promise<boolean> {
    const ref = refOf(object);
    const name = ref.kind === "Namespace" ? ref.name : ref.namespace;
    if (!name) return false;
    const [namespace = {}] = await this.#get({ apiVersion: "v1", kind: "Namespace", namespace: "", name }, signal);
    const [{ marks }, metadata] = [this.#real, objectAt(namespace, "metadata")];
    const owners = [...marks.ownersOf(metadata), marks.creatorOf(metadata)].filter((owner) => owner !== undefined);
    const deliveries = await deliveriesOf(this.#real, this.#cluster, owners);
    return deliveries.some((delivery) => textWithoutHidden(name, delivery?.hidden) !== name);
  }

  #get(ref: ObjectRef, signal: AbortSignal): Promise<JsonObject[]> {
    return this.#found.get(objectKey(ref), async () =>
      [await this.#api.get(ref, signal)].filter((each) => each !== undefined),
    );
  }

  /** The records of the object's Helm release, if it names one. */
  #releaseOf(object: JsonObject, signal: AbortSignal): Promise<JsonObject[]>[] {
    const annotations = objectAt(object, "metadata", "annotations");
    const [release, namespace] = ["name", "namespace"].map((part) =>
      textAt(annotations, `meta.helm.sh/release-${part}`),
    );
    if (!release || !namespace) return [];
    const query = { apiVersion: "v1", kind: "Secret", namespace, labelSelector: `owner=helm,name=${release}` };
    const list = async (): Promise<JsonObject[]> =>
      this.#real.marks.withReleases(await listAll(this.#api, query, signal));
    return [this.#found.get(`${namespace} ${release}`, list)];
  }
}

/** An object's owners, what an Event is about, and the Service of an Endpoints. */
function sourcesOf(object: JsonObject): ObjectRef[] {
  const { kind, namespace, name } = refOf(object);
  const named = [
    at(object, "metadata", "ownerReferences"),
    kind === "Event" ? (object.involvedObject ?? object.regarding) : undefined,
    kind === "Endpoints" ? { apiVersion: "v1", kind: "Service", name } : undefined,
  ];
  return named
    .flat()
    .filter(isObject)
    .map((each) =>
      refOf({ ...each, metadata: { name: textAt(each, "name"), namespace: textAt(each, "namespace") || namespace } }),
    );
}
