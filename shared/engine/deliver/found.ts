import { stampTime } from "../../helpers/stamp.ts";
import { hashOf } from "../../model/hash.ts";
import { FOUND, type Owned } from "../../model/inventory.ts";
import { objectKey } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { hasSeen } from "../catalog/retargeting.ts";
import type { Context } from "../context.ts";
import type { Delivery, Instance } from "../store/records.ts";
import { PARTITIONS } from "../store/tables.ts";

export const OTHERS_FIRST: Reason = {
  code: "OthersFirst",
  message: "the objects that were found here go once the instance is delivered everywhere else",
};

export function hasFound({ inventory }: Delivery): boolean {
  return inventory.some(({ origin }) => origin === FOUND);
}

/**
 * Whether `wanted` is of the last decision, so that what it lacks may go. The status alone cannot tell: (1) an instance
 * waits for its move to be approved; (2) an edit drops one of its objects; (3) the object stays for as long as it waits.
 * Test: "an instance that waits for its move loses an object that an edit drops".
 */
export function hasFreshWish({ status, stillWishes }: Instance): boolean {
  return status === "active" || stillWishes === true;
}

/** An instance that is stuck, or whose event is out of a backup, says nothing about objects that were found since. */
export async function rendersOlderState(ctx: Context, { status, identity, order }: Instance): Promise<boolean> {
  const restoredAt = (await ctx.controls.get()).restored?.at ?? 0;
  return status !== "active" || (identity.ordered && order !== undefined && stampTime(order.received) < restoredAt);
}

/**
 * The catalog may know one cluster under two names, so what was found under one may be what the instance wants under
 * the other. Gives the inventory without such objects, or undefined while the instance's targets cannot tell yet.
 */
export async function notHeldElsewhere(
  ctx: Context,
  catalog: Catalog,
  instance: Instance,
  { cluster, inventory }: Pick<Delivery, "cluster" | "inventory">,
): Promise<Owned[] | undefined> {
  // Equal files have equal uids, so the path tells directories apart.
  const nameOf = (key: string, owned: Owned): string => {
    const access = catalog.clusters.get(key)?.cluster.access;
    return hashOf([objectKey(owned), access?.type === "directory" ? access.path : owned.uid]);
  };
  const open = new Set(instance.wanted?.targets);
  const held = new Set<string>();
  for await (const { value } of ctx.tables.deliveries.list(PARTITIONS.deliveries(instance.rule), `${instance.id}/`)) {
    if (!hasSeen(instance, value) || value.status !== "delivered" || !open.delete(value.cluster)) continue;
    for (const owned of value.inventory) held.add(nameOf(value.cluster, owned));
  }
  const rest = inventory.filter((owned) => owned.origin !== FOUND || !held.has(nameOf(cluster, owned)));
  return rest.length === 0 || (open.size === 0 && hasFreshWish(instance)) ? rest : undefined;
}
