// How the count of an edit's deletions treats objects that were only found by their marks, which a cluster can make up.

import { FOUND, type Owned } from "../../model/inventory.ts";
import type { Context } from "../context.ts";
import { rendersOlderState } from "../deliver/found.ts";
import { type DeliveryPreview, previewDelivery } from "../deliver/preview.ts";
import type { Delivery, Instance } from "../store/records.ts";
import type { Revision } from "./revision.ts";

interface Unedited {
  /** The revision that the rule runs on. Undefined if that does not compile here. */
  before: Revision | undefined;
  instance: Instance;
  delivery: Delivery;
}

/**
 * The preview of an edit without the found objects that are on their way out already. A cluster can report any number of
 * those and refuse to delete them, which would make every edit of the rule wait, for all clusters.
 */
export async function causedByEdit(
  ctx: Context,
  { before: revision, instance, delivery }: Unedited,
  edited: DeliveryPreview,
): Promise<DeliveryPreview> {
  if (!revision || ![...edited.deleted, ...edited.orphaned].some(isFound)) return edited;
  const { rule, cluster: target } = delivery;
  const unedited = await previewDelivery(ctx, { revision, rule, target, instance, delivery });
  ctx.signal.throwIfAborted();
  // Found objects are spared beside an older state, until the instance leaves the cluster or works again.
  const isSpared = !unedited.withdraws && (await rendersOlderState(ctx, instance));
  if (unedited.isInert || (isSpared && (edited.withdraws || instance.status !== "active"))) return edited;
  return {
    ...edited,
    deleted: withoutFound(edited.deleted, unedited.deleted),
    orphaned: withoutFound(edited.orphaned, [...unedited.deleted, ...unedited.orphaned]),
  };
}

/** A found object does not count, or one copied mark would let an edit empty the instance in every other cluster. */
export function keepsWritten({ inventory }: Delivery, { withdraws, isInert, deleted }: DeliveryPreview): boolean {
  const doomed = new Set(isInert && !withdraws ? [] : deleted);
  return inventory.some((owned) => owned.uid && !isFound(owned) && !doomed.has(owned));
}

function withoutFound(lines: Owned[], going: Owned[]): Owned[] {
  const found = new Set(going.filter(isFound));
  return lines.filter((owned) => !found.has(owned));
}

function isFound({ origin }: Owned): boolean {
  return origin === FOUND;
}
