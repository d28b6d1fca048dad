// An instance may keep copies of a cluster's objects, and renders from those during a grace or an outage. So a copy is
// judged as the live object would be.
import type { Catalog } from "../../../engine/catalog/catalog.ts";
import { healthOf } from "../../../engine/clusters/health.ts";
import type { Context } from "../../../engine/context.ts";
import type { Instance } from "../../../engine/store/records.ts";
import { Cache } from "../../../helpers/cache.ts";
import { ClusterError } from "../../../model/cluster.ts";
import { isObject, type JsonObject, textAt } from "../../../model/json.ts";
import { type AncestryIn, isWrittenFromSecret } from "./made-of-secrets.ts";

/** Tells whether an instance keeps an object that a plan could not read in its cluster. It serves one plan. */
export function hiddenCopyFinder(
  real: Context,
  running: Catalog,
  ancestryIn: AncestryIn,
): (instance: Instance) => Promise<boolean> {
  const judges = new Cache<Judge>(real.now);
  return async ({ identity: { cluster, ordered }, wanted, input, accepted }) => {
    // What a publisher has sent is no copy of ours.
    if (ordered) return false;
    const given = [input, accepted].flatMap((each) => (each?.fromParent ? [each.event.data] : []));
    for (const copy of copiesIn([wanted?.state, given])) {
      const holdsSecret = await judges.get(cluster, () => judgeIn(real, running, ancestryIn, cluster));
      if (await holdsSecret(copy)) return true;
    }
    return false;
  };
}

type Judge = (object: JsonObject) => Promise<boolean>;

/** Where the cluster does not answer, nothing says what an object was made from. */
const UNTRACEABLE: Judge = async () => true;

async function judgeIn(real: Context, running: Catalog, ancestryIn: AncestryIn, key: string): Promise<Judge> {
  const known = running.clusters.get(key);
  const byMarks: Judge = (object) => isWrittenFromSecret(real, key, object);
  if (!known || !real.connections.canAsk(known.cluster)) return byMarks;
  if ((await healthOf(real, key))?.state === "unreachable") return UNTRACEABLE;
  try {
    const { api } = await real.connections.get(real, known.revision, known.cluster);
    const ancestry = api && ancestryIn(key, api);
    return ancestry ? (object) => ancestry.holdsSecret(object, real.signal) : byMarks;
  } catch (error) {
    if (error instanceof ClusterError) return UNTRACEABLE;
    throw error;
  }
}

/** Only an object that a server has given has a `uid`, so a rendered manifest does not count. */
function copiesIn(value: unknown): JsonObject[] {
  if (Array.isArray(value)) return value.flatMap(copiesIn);
  if (!isObject(value)) return [];
  return textAt(value, "metadata", "uid") ? [value] : Object.values(value).flatMap(copiesIn);
}
