// Two small indexes, by which the health of a rule in a cluster is known without reading its instances.

import { forEach } from "../../helpers/concurrency.ts";
import { distinctKinds, type Kind } from "../../model/kind-names.ts";
import type { Context } from "../context.ts";
import { HOUR_MS } from "../settings.ts";
import type { Delivery, Instance, RuleClusterEntry, StuckEntry } from "./records.ts";
import { dismissWitness, indexKinds, isNotWithdrawn, kindsOf } from "./rule-cluster-index.ts";
import type { Stored } from "./table.ts";
import { KEYS, PARTITIONS } from "./tables.ts";

/** A cluster that is down or paused explains its deliveries all at once, so those get no entry. */
export function isStuck(record: Delivery | Instance | undefined): boolean {
  return (
    record?.status === "failed" || record?.status === "waiting" || record?.status === "conflict" || isNeverReady(record)
  );
}

/** All is written, and something of it has failed for good, such as a Job. The record's reason says what. */
export function isNeverReady(
  record: (Pick<Delivery | Instance, "status"> & Pick<Delivery, "unready">) | undefined,
): boolean {
  return record?.status === "delivered" && record.unready?.isFinal === true;
}

export function stuckEntryOf(record: Delivery | Instance): Omit<StuckEntry, "at"> {
  return "identity" in record
    ? { of: "instance", rule: record.rule, instance: record.id, cluster: record.identity.cluster }
    : { of: "delivery", rule: record.rule, instance: record.instance, cluster: record.cluster };
}

export async function stuckRecord({ tables }: Context, entry: StuckEntry): Promise<Delivery | Instance | undefined> {
  const row = await (entry.of === "instance"
    ? tables.instances.get(KEYS.instance(entry.rule, entry.instance))
    : tables.deliveries.get(KEYS.delivery(entry)));
  return row?.value;
}

/**
 * Writes a record, and keeps the indexes in step. An entry is added before the write and removed after it, so a crash
 * leaves an entry too many, which readers see through. The etag spares an entry that a later writer has added again.
 */
export async function withStuckIndex<Saved>(
  ctx: Context,
  record: Delivery | Instance,
  { was, is }: { was: boolean; is: boolean },
  write: () => Promise<Saved | undefined>,
): Promise<Saved | undefined> {
  if (record.status === "withdrawn") await dismissWitness(ctx, record);
  if (was === is) return write();
  const entry = stuckEntryOf(record);
  if (is) await ctx.tables.stuckIndex.set({ ...entry, at: ctx.now() });
  const listed = was ? await ctx.tables.stuckIndex.get(KEYS.stuckEntry(entry)) : undefined;
  const saved = await write();
  if (saved && listed) await ctx.tables.stuckIndex.remove(listed);
  return saved;
}

/** Makes both indexes agree with the records, which may have expired or come from a version that kept neither. */
export async function mendStuckIndex(ctx: Context, rules: Iterable<string>): Promise<void> {
  const stuck = new Map<string, Stored<StuckEntry>>();
  for await (const row of ctx.tables.stuckIndex.list(PARTITIONS.stuckIndex)) stuck.set(row.key.id, row);
  const placed = new Map<string, Stored<RuleClusterEntry>>();
  for await (const row of ctx.tables.ruleClusterIndex.list(PARTITIONS.ruleClusterIndex)) placed.set(row.key.id, row);

  for (const rule of rules) {
    const found = new Map<string, { delivery: Delivery; kinds: Kind[] }>();
    for (const records of [
      ctx.tables.instances.list(PARTITIONS.instances(rule)),
      ctx.tables.deliveries.list(PARTITIONS.deliveries(rule)),
    ]) {
      for await (const { value } of records) {
        ctx.signal.throwIfAborted();
        const entry = stuckEntryOf(value);
        if ("inventory" in value && value.status !== "withdrawn") {
          const kinds = distinctKinds([...(found.get(value.cluster)?.kinds ?? []), ...kindsOf(value)]);
          found.set(value.cluster, { delivery: value, kinds });
        }
        const belongs = isStuck(value) || ("inStuckIndex" in value && value.inStuckIndex);
        if (belongs && !stuck.delete(KEYS.stuckEntry(entry).id))
          await ctx.tables.stuckIndex.set({ ...entry, at: ctx.now() });
      }
    }
    for (const { delivery, kinds } of found.values()) {
      const { id } = KEYS.ruleClusterEntry(delivery);
      const witness = placed.get(id)?.value.witness;
      placed.delete(id);
      await indexKinds(ctx, delivery, kinds);
      // Either may have been withdrawn since it was read.
      for (const instance of new Set([witness ?? delivery.instance, delivery.instance]))
        if (!(await isNotWithdrawn(ctx, { ...delivery, instance })))
          await dismissWitness(ctx, { ...delivery, instance });
    }
  }
  // A young row may be ahead of its record.
  const isOld = ({ value }: Stored<{ at: number }>): boolean => value.at < ctx.now() - HOUR_MS;
  await forEach([...stuck.values()].filter(isOld), (row) => ctx.tables.stuckIndex.remove(row));
  await forEach([...placed.values()].filter(isOld), (row) => ctx.tables.ruleClusterIndex.remove(row));
}
