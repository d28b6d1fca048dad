// Objects that outlast their deletion. A delivery is withdrawn once its cluster has accepted every deletion, but
// `instance.withdrawn` says that the objects are gone. So they are followed, and only while a Notification hears of the rule.

import { forEach } from "../../helpers/concurrency.ts";
import { ClusterError } from "../../model/cluster.ts";
import type { Outcome } from "../../model/destination.ts";
import { uidOf } from "../../model/kubernetes.ts";
import { isTerminating, objectKey } from "../../model/objects.ts";
import { isRelease } from "../../model/release.ts";
import type { Revision } from "../catalog/revision.ts";
import { askCluster } from "../clusters/health.ts";
import type { Context } from "../context.ts";
import { awaitsRemoval } from "../notify/delivery-news.ts";
import { isHeard } from "../notify/instances.ts";
import { TOMBSTONE_MS } from "../settings.ts";
import type { Terminating } from "../store/outbox.ts";
import type { Delivery } from "../store/records.ts";
import { type Asked, isTargeted } from "./next.ts";
import { recheckAt } from "./record.ts";

/** Whether nothing is left of a withdrawal but to see its objects go. */
export function isOnlyTerminating(ctx: Context, asked: Asked): boolean {
  const { previous, stray } = asked;
  if (!previous || !awaitsRemoval(previous) || isTargeted(asked)) return false;
  return stray.length === 0 && previous.inventory.length === 0 && recheckAt(ctx, previous) > ctx.now();
}

/** The record's `terminating` after an attempt. `claimed` still has in its inventory what the attempt has deleted. */
export async function terminatingAfter(
  ctx: Context,
  revision: Revision,
  claimed: Delivery,
  { changes }: Outcome,
): Promise<Delivery["terminating"]> {
  if (!isHeard(ctx, claimed.rule) || !revision.clusters.has(claimed.cluster)) return undefined;
  const keys = new Set(changes.filter(({ action }) => action === "deleted").map(({ object }) => object));
  if (keys.size === 0) return claimed.terminating;
  const deleted = claimed.inventory
    .filter((owned) => keys.has(objectKey(owned)) && !isRelease(owned))
    .map(({ apiVersion, kind, namespace, name }) => ({ apiVersion, kind, namespace, name }));
  const byKey = new Map([...(claimed.terminating ?? []), ...deleted].map((each) => [objectKey(each), each]));
  return stillTerminating(ctx, revision, { ...claimed, terminating: [...byKey.values()] });
}

/** Asks the cluster. An object of which it does not say that it is gone stays in the list. */
export async function stillTerminating(
  ctx: Context,
  revision: Revision,
  { rule, cluster: key, since, terminating = [] }: Delivery,
): Promise<Delivery["terminating"]> {
  if (!isHeard(ctx, rule)) return undefined;
  const cluster = revision.clusters.get(key);
  if (!cluster) return ctx.now() > ctx.clock.after(since, TOMBSTONE_MS) ? undefined : terminating;
  if (!ctx.connections.canAsk(cluster)) return undefined;
  const left = new Map(terminating.map((each) => [objectKey(each), each]));
  const look = async (object: Terminating): Promise<void> => {
    const live = await askCluster(ctx, revision, cluster, (api) => api.get(object, ctx.signal));
    const uid = live && isTerminating(live) ? uidOf(live) : undefined;
    if (uid !== undefined && uid === (object.uid ?? uid)) left.set(objectKey(object), { ...object, uid });
    else left.delete(objectKey(object));
  };
  await forEach(terminating, look).catch((error: unknown) => {
    if (!(error instanceof ClusterError) && !ctx.signal.aborted) throw error;
  });
  return left.size > 0 ? [...left.values()] : undefined;
}
