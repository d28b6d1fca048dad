import { OUTSIDE_WINDOW } from "../../model/decision.ts";
import { describeReason, type Reason } from "../../model/problem.ts";
import type { Rule } from "../../model/rule.ts";
import { type DeliveryStatus, type InstanceStatus, NOT_SERVED } from "../../model/status.ts";
import { subscriptionsOf } from "../catalog/roles.ts";
import type { Context } from "../context.ts";
import type { Delivery } from "../store/records.ts";
import { isNeverReady } from "../store/stuck-index.ts";
import { KEYS, PARTITIONS } from "../store/tables.ts";

interface Record {
  status: InstanceStatus | DeliveryStatus;
  reason?: Reason | undefined;
  unready?: Delivery["unready"];
}

export interface Trouble extends Reason {
  at: number;
}

const TROUBLED: ReadonlySet<Record["status"]> = new Set(["waiting", "failed", "conflict", "unreachable"]);
/** These reasons pass without anyone's help, or are about a cluster that is gone. */
const HARMLESS = new Set([
  "Listing",
  "Changed",
  "Outdated",
  "ClusterGone",
  "NoPlace",
  OUTSIDE_WINDOW,
  "Busy",
  "Continuing",
]);

/** What keeps an instance or a delivery from working. An attempt that is under way carries the last one's reason. */
export function troubleOf(record: Record | undefined): Reason | undefined {
  const reason =
    record && (TROUBLED.has(record.status) || record.status === "pending" || isNeverReady(record))
      ? record.reason
      : undefined;
  return reason && !HARMLESS.has(reason.code) && reason.code !== "Paused" ? reason : undefined;
}

/** The newest trouble of a rule in each source cluster. A delivery's counts for the source of its instance. */
export async function troublesOf(
  ctx: Context,
  rule: Rule,
  known: (cluster: string) => boolean,
): Promise<Map<string, Trouble | undefined>> {
  const troubles = new Map<string, Trouble | undefined>();
  const note = (cluster: string, subject: string, reason: Reason | undefined, at: number, source = cluster): void => {
    const newest = troubles.get(source);
    const message =
      reason &&
      `${subject && `${subject} `}${cluster && `in ${ctx.catalogs.clusterName(cluster)}`}: ${describeReason(reason)}`;
    const news = reason && message && at >= (newest?.at ?? 0);
    troubles.set(source, news ? { code: reason.code, message, at } : newest);
  };
  for (const { source, clusters } of subscriptionsOf(rule)) {
    for (const cluster of clusters) {
      note(cluster, "", undefined, 0);
      for (const query of source.queries) {
        const health = (await ctx.tables.health.get(KEYS.health(cluster)))?.value;
        const watch = (await ctx.tables.watches.get(KEYS.watch({ cluster, query, purpose: "source" })))?.value;
        const reason = health?.state === "unreachable" ? health.reason : watch?.reason;
        if (reason?.code !== NOT_SERVED) note(cluster, `watching ${query.kind}`, reason, health?.since ?? 0);
      }
    }
  }
  const sources = new Map<string, string>();
  for await (const { value } of ctx.tables.instances.list(PARTITIONS.instances(rule.key))) {
    sources.set(value.id, value.identity.cluster);
    const reason = troubleOf(value);
    if (reason) note(value.identity.cluster, value.identity.subject, reason, value.updatedAt);
  }
  for await (const { value } of ctx.tables.deliveries.list(PARTITIONS.deliveries(rule.key))) {
    // Each retry sets `updatedAt`, by which two lasting troubles would take turns at being the newest.
    if (value.status !== "withdrawn" && known(value.cluster))
      note(value.cluster, value.subject, troubleOf(value), value.since, sources.get(value.instance));
  }
  return troubles;
}
