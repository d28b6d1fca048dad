import type { Destination } from "../../model/destination.ts";
import type { Effect } from "../../model/effect.ts";
import type { Owned } from "../../model/inventory.ts";
import { KEPT_ORIGIN, OBJECTS, objectNames } from "../../model/manifest.ts";
import { objectKey } from "../../model/objects.ts";
import type { Rule } from "../../model/rule.ts";
import type { Context } from "../context.ts";
import type { Instance } from "../store/records.ts";

/** Undefined for objects, whose destination is a cluster's connection. */
export function remoteDestination(
  { destinations }: Pick<Context, "destinations">,
  type: string,
): Destination | undefined {
  return destinations.find((destination) => destination.type === type);
}

/** What delivering an effect may create, which is stored before the first write. */
export function namesOf(ctx: Pick<Context, "destinations">, effect: Effect | null): Owned[] {
  if (!effect) return [];
  return OBJECTS.is(effect)
    ? objectNames(effect.spec)
    : (remoteDestination(ctx, effect.type)?.names?.(effect.spec) ?? []);
}

/** Of two lines about one object, the earlier stays. */
export function mergeInventories(...inventories: (Owned[] | undefined)[]): Owned[] {
  const merged = new Map<string, Owned>();
  for (const inventory of inventories) {
    for (const owned of inventory ?? []) {
      const key = objectKey(owned);
      if (!merged.has(key)) merged.set(key, owned);
    }
  }
  return [...merged.values()];
}

/** The lines of an inventory that delivering this effect would take away. `names` are the effect's, from `namesOf`. */
export function unwantedIn(inventory: Owned[], effect: Effect | null, names: Owned[]): Owned[] {
  if (inventory.length === 0) return [];
  const wanted = new Set(names.map(objectKey));
  return inventory.filter(
    (owned) => !wanted.has(objectKey(owned)) && !effect?.policy.missingOrigins.includes(owned.origin),
  );
}

/** The origins whose objects stay, without our marks, when they are no longer wanted. */
export function orphanedOrigins(
  rule: Rule | undefined,
  instance: Pick<Instance, "wanted"> | undefined,
  inventory: Owned[],
): string[] {
  const orphans = rule?.prunePolicy.orphans;
  const orphaned = inventory.filter(
    (owned) => owned.origin === KEPT_ORIGIN || orphans?.(owned, instance?.wanted ? "alive" : "ended"),
  );
  return [...new Set(orphaned.map(({ origin }) => origin))];
}
