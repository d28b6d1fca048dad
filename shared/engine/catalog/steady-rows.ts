// For rows that each edit or poll reads again, although few of them have changed: those of clusters, members and children.
// The store is asked as for any other read, but only a row with a new etag is decrypted.

import { Cache } from "../../helpers/cache.ts";
import { asFault } from "../../helpers/fault.ts";
import { stringifyJson } from "../../model/json.ts";
import type { Key, Row } from "../../model/store.ts";
import type { Context } from "../context.ts";
import type { Stored, Table } from "../store/table.ts";

/** For each table, in stored bytes. A listing that is larger is decrypted whole each time. */
export const STEADY_BYTES = 16 * 2 ** 20;

interface Decoded<Value> {
  stored: Stored<Value> | undefined;
  bytes: number;
}

/** For each table, the last version that was read of each row. */
const decoded = new WeakMap<object, Cache<Decoded<unknown>>>();

export async function listSteady<Value>(
  ctx: Context,
  table: Table<Value>,
  partition: string,
  prefix?: string,
): Promise<Stored<Value>[]> {
  const found: Stored<Value>[] = [];
  const cache = cacheOf(ctx, table);
  try {
    for await (const row of ctx.store.list(partition, prefix)) {
      const stored = unchanged(cache.peek(nameOf(row)), row) ?? (await decodeOnce(ctx, table, row));
      if (stored) found.push(stored);
    }
  } catch (error) {
    asFault(error);
  }
  return found;
}

export async function getSteady<Value>(
  ctx: Context,
  table: Table<Value>,
  key: Key,
): Promise<Stored<Value> | undefined> {
  const row = await ctx.store.get(key).catch(asFault);
  return row && decodeOnce(ctx, table, row);
}

function cacheOf<Value>({ now }: Context, table: Table<Value>): Cache<Decoded<Value>> {
  if (!decoded.has(table))
    decoded.set(table, new Cache(now, Infinity, { total: STEADY_BYTES, sizeOf: ({ bytes }) => bytes }));
  return decoded.get(table) as Cache<Decoded<Value>>;
}

function nameOf({ partition, id }: Key): string {
  return `${partition} ${id}`;
}

/** Undefined unless `known` is of this version of the row. A row keeps its etag when it is rescheduled. */
function unchanged<Value>(known: Decoded<Value> | undefined, row: Row): Stored<Value> | undefined {
  const { dueAt, expiresAt } = row;
  if (known?.stored?.etag !== row.etag) return undefined;
  const { stored } = known;
  return stored.dueAt === dueAt && stored.expiresAt === expiresAt ? stored : { ...stored, dueAt, expiresAt };
}

async function decodeOnce<Value>(ctx: Context, table: Table<Value>, row: Row): Promise<Stored<Value> | undefined> {
  const [cache, name] = [cacheOf(ctx, table), nameOf(row)];
  const load = async (): Promise<Decoded<Value>> => {
    const stored = await table.decode(row);
    return { stored, bytes: stored?.payload ? stringifyJson(stored.value).length : row.value.length };
  };
  const stored = unchanged(await cache.get(name, load), row);
  if (stored) return stored;
  cache.forget(name);
  return (await cache.get(name, load)).stored;
}
