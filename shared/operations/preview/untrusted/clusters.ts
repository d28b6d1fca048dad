// The clusters as an untrusted plan sees them: it can read, and nothing that is secret.
import type { Catalog } from "../../../engine/catalog/catalog.ts";
import type { Connections, Context } from "../../../engine/context.ts";
import { Cache } from "../../../helpers/cache.ts";
import type { ClusterApi } from "../../../model/cluster.ts";
import type { JsonObject } from "../../../model/json.ts";
import { Borrowed } from "../sandbox.ts";
import type { Ancestry, AncestryIn } from "./made-of-secrets.ts";
import { withPlaceholders } from "./placeholders.ts";

export function clustersWithPlaceholders(real: Context, running: Catalog, ancestryIn: AncestryIn): Connections {
  const borrowed = new Borrowed(real, running);
  const apis = new Cache<ClusterApi>(real.now);
  return {
    canAsk: (cluster) => borrowed.canAsk(cluster),
    async get(ctx, revision, cluster) {
      const api = await apis.get(cluster.key, async () => {
        const connection = await borrowed.get(ctx, revision, cluster);
        const realApi = connection.api ?? refuse();
        return apiWithPlaceholders(realApi, ancestryIn(cluster.key, realApi));
      });
      return { api, destination: { converge: refuse }, close() {} };
    },
    close() {},
  };
}

function apiWithPlaceholders(api: ClusterApi, ancestry: Ancestry): ClusterApi {
  const shown = async (objects: JsonObject[], signal: AbortSignal): Promise<JsonObject[]> => {
    const kept: JsonObject[] = [];
    for (const object of objects)
      if (!(await ancestry.holdsSecret(object, signal))) kept.push(withPlaceholders(object));
    return kept;
  };
  return {
    probe: (signal) => api.probe(signal),
    async get(ref, signal, as) {
      const object = await api.get(ref, signal, as);
      return object && (await shown([object], signal))[0];
    },
    async *list(query, signal, options) {
      for await (const objects of api.list(query, signal, options)) yield await shown(objects, signal);
    },
    async *pages(query, from, signal, options) {
      for await (const { objects, next } of api.pages(query, from, signal, options))
        yield { objects: await shown(objects, signal), next };
    },
    ...{ identify: refuse, kinds: refuse, resourceVersion: refuse, watch: refuse, deletedSince: refuse },
  };
}

function refuse(): never {
  throw new Error("a plan for the role plan may only read objects");
}
