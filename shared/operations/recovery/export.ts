import { randomUUID } from "node:crypto";
import type { Context } from "../../engine/context.ts";
import { AGENT_PARTITIONS } from "../../engine/store/agent-tables.ts";
import { PAYLOADS, RECORD_FORMAT } from "../../engine/store/codec.ts";
import type { JournalEntry } from "../../engine/store/journal.ts";
import type { Delivery } from "../../engine/store/records.ts";
import { Table } from "../../engine/store/table.ts";
import { KEYS, PARTITIONS, TAGS, tableOf } from "../../engine/store/tables.ts";
import { asFault, Fault } from "../../helpers/fault.ts";
import { stringifyJson } from "../../model/json.ts";
import { BACKUP_VERSION, type ExportPage, OperationError } from "../../model/operations.ts";
import type { Key, Row } from "../../model/store.ts";
import { type Ending, type Entry, keyName, openJson, type Page, sealJson } from "./backup.ts";

/** Well within the 6 MB and 29 s of a function's answer, also when a page is imported. */
const PAGE = { rows: 1000, bytes: 2 * 1024 * 1024, ms: 8000 };
const CLOCK_SKEW_MS = 60_000;

/** Payloads travel inside their records, and the last page has the catalog and the controls. The rest is learnt anew. */
const LEFT_OUT: ReadonlySet<string> = new Set([
  PAYLOADS,
  KEYS.head.partition,
  KEYS.controls.partition,
  PARTITIONS.sources,
  PARTITIONS.answers,
  PARTITIONS.watches,
  PARTITIONS.shares,
  PARTITIONS.agents,
  AGENT_PARTITIONS.holdings,
  PARTITIONS.searches,
  PARTITIONS.reports,
  PARTITIONS.refusals,
  PARTITIONS.proofs,
  "listing",
]);

interface Cursor {
  backup: string;
  since: number;
  index: number;
  after?: Key | undefined;
  scanned?: boolean;
}

/** One page of a backup. The system goes on meanwhile, so the pages are no snapshot: see `entriesOf`. */
export async function exportPage(ctx: Context, text: string | undefined): Promise<ExportPage> {
  const { keyring } = ctx;
  const cursor: Cursor | undefined =
    text === undefined ? { backup: randomUUID(), since: ctx.now(), index: 0 } : openJson(keyring, text);
  if (typeof cursor?.since !== "number") throw new OperationError("Invalid", "that cursor is not from this store");
  const controls = await ctx.controls.get();
  if (controls.restoring) throw new OperationError("Invalid", "an import has not ended, so the store is incomplete");

  const { backup, since, index, scanned } = cursor;
  const page: Page = { backup, index, format: RECORD_FORMAT, entries: [] };
  let next: Cursor | undefined;
  if (scanned) {
    page.ending = { ...(await catalogOf(ctx)), controls };
  } else {
    const after = await fill(ctx, page.entries, cursor);
    next = { backup, since, index: index + 1, after, scanned: !after };
  }
  const createdAt = new Date(since).toISOString();
  return {
    header: { format: "fairlead-state", version: BACKUP_VERSION, backup, createdAt, key: keyName(keyring) },
    page: sealJson(keyring, page),
    records: page.entries.length,
    cursor: next && sealJson(keyring, next),
    queuedEvents: index === 0 ? await ctx.queues.events.depth().catch(asFault) : undefined,
  };
}

/** Gives the key to go on after, unless that was all. */
async function fill(ctx: Context, entries: Entry[], { after, since }: Cursor): Promise<Key | undefined> {
  const until = ctx.now() + PAGE.ms;
  const { rows, next } = await ctx.store.scan(after, PAGE.rows).catch(asFault);
  let bytes = 0;
  for (const row of rows) {
    const found = await entriesOf(ctx, row, since);
    entries.push(...found);
    bytes += stringifyJson(found).length;
    if (bytes > PAGE.bytes || ctx.now() > until) return { partition: row.partition, id: row.id };
  }
  return next;
}

async function entriesOf(ctx: Context, row: Row, since: number): Promise<Entry[]> {
  const table = tableOf(row);
  if (LEFT_OUT.has(table)) return [];
  const { partition, id, tag, dueAt, expiresAt } = row;
  const decoded = (await ctx.codec.decode(row).catch(asFault)) ?? (await new Table(ctx.codec, () => row).get(row));
  if (!decoded) return [];
  const entry = { partition, id, tag, dueAt, expiresAt, value: decoded.value };
  // The event's effect may be missing from an earlier page, so a repeat must not count as a duplicate.
  if (table === "event" && (entry.value as JournalEntry).handledAt > since) return [];
  if (table !== "delivery" || (entry.value as Delivery).updatedAt < since - CLOCK_SKEW_MS) return [entry];
  // The scan may have passed the place of its instance too early, and a delivery without one withdraws.
  const { rule, instance } = entry.value as Delivery;
  const owner = await ctx.tables.instances.get(KEYS.instance(rule, instance));
  if (!owner) return [entry];
  const { key, value } = owner;
  return [entry, { ...key, tag: TAGS.instances(value.identity.subject), expiresAt: owner.expiresAt, value }];
}

async function catalogOf(ctx: Context): Promise<Omit<Ending, "controls">> {
  for (let missing: number | undefined; ; ) {
    const head = (await ctx.tables.head.get(KEYS.head))?.value;
    const ids = new Set(head ? [head, ...head.holds].map(({ revision }) => revision) : []);
    const stored = await Promise.all([...ids].map((id) => ctx.tables.sources.get(KEYS.source(id))));
    if (stored.every((each) => each !== undefined)) return { head, sources: stored.map(({ value }) => value) };
    if (missing === head?.number) throw new Fault(`a revision of catalog ${missing} is missing from the store`);
    missing = head?.number;
  }
}
