import type { TargetReport } from "../../model/role.ts";
import { hasSeen } from "../catalog/retargeting.ts";
import type { Context } from "../context.ts";
import type { Delivery, Instance } from "../store/records.ts";
import { KEYS, PARTITIONS } from "../store/tables.ts";

/** All of an instance's deliveries. A lone one is read by key, since such reads share requests and listings cannot. */
export async function deliveriesOf({ tables }: Context, { rule, id, soleTarget }: Instance): Promise<Delivery[]> {
  if (soleTarget !== undefined) {
    const stored = await tables.deliveries.get(KEYS.delivery({ rule, instance: id, cluster: soleTarget }));
    return stored ? [stored.value] : [];
  }
  const deliveries: Delivery[] = [];
  for await (const { value } of tables.deliveries.list(PARTITIONS.deliveries(rule), `${id}/`)) deliveries.push(value);
  return deliveries;
}

/** An instance's deliveries, or else `only` those to these targets. */
export async function* eachDelivery(
  { tables }: Context,
  { rule, id, identity, soleTarget }: Instance,
  only: string[] | undefined,
): AsyncIterable<Delivery> {
  if (identity.group) return;
  if (!only) for await (const { value } of tables.deliveries.list(PARTITIONS.deliveries(rule), `${id}/`)) yield value;
  for (const cluster of only?.filter((target) => target === (soleTarget ?? target)) ?? []) {
    const stored = await tables.deliveries.get(KEYS.delivery({ rule, instance: id, cluster }));
    if (stored) yield stored.value;
  }
}

/** How what the instance wants now has fared at each of its targets. */
export function targetReports({ tables }: Context, instance: Instance): Promise<TargetReport[]> {
  const { rule, id, wanted } = instance;
  const reportOn = async (target: string): Promise<TargetReport> => {
    const stored = await tables.deliveries.get(KEYS.delivery({ rule, instance: id, cluster: target }));
    return targetReport(instance, target, stored?.value);
  };
  return Promise.all((wanted?.targets ?? []).map(reportOn));
}

export function targetReport(instance: Instance, target: string, delivery: Delivery | undefined): TargetReport {
  if (!delivery || !hasSeen(instance, delivery))
    return { target, status: "pending", isReady: false, changed: [], changedAt: 0 };
  const { status, reason, changes, updatedAt, changedAt = updatedAt } = delivery;
  const written = changes.filter(({ action }) => action === "created" || action === "configured");
  const isReady = status === "delivered" && !delivery.unready;
  return { target, status, reason, isReady, changed: written.map(({ object }) => object), changedAt };
}
