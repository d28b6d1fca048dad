// An agent can make up marks without end, and the store is every cluster's. This is how much a search takes on its word.

import type { Owned } from "../../../model/inventory.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import type { Context } from "../../context.ts";
import type { Search } from "../../store/records.ts";

/** Each object that the store does not know can cost it an instance and a delivery. */
export const MOST_TAKEN_FROM_AGENT = 10_000;
/** Each unknown rule takes room in the search's record, in the log and in `status`. */
const MOST_STRAYS = { rules: 100, nameLength: 600 };

function isThroughAgent({ clusters }: Catalog, { cluster }: Search): boolean {
  return clusters.get(cluster)?.cluster.access.type === "agent";
}

export function mayNoteStray(catalog: Catalog, search: Search, rule: string, object: string): boolean {
  if (!isThroughAgent(catalog, search)) return true;
  if (rule.length + object.length > MOST_STRAYS.nameLength) return false;
  return search.strays.length < MOST_STRAYS.rules || search.strays.some((each) => each.rule === rule);
}

/** As many of these unknown objects as the cluster may still add to the store. They are counted in `search`. */
export function withinAllowance(ctx: Context, catalog: Catalog, search: Search, unknown: Owned[]): Owned[] {
  if (!isThroughAgent(catalog, search)) return unknown;
  const { cluster, taken = 0 } = search;
  const allowed = unknown.slice(0, MOST_TAKEN_FROM_AGENT - taken);
  if (allowed.length === 0) return allowed;
  search.taken = taken + allowed.length;
  if (search.taken === MOST_TAKEN_FROM_AGENT) {
    const message = `${MOST_TAKEN_FROM_AGENT} objects were reclaimed through this cluster's agent; more are left alone until you run "fairlead reclaim"`;
    ctx.log.error({ cluster }, message);
  }
  return allowed;
}
