import { asFault, Fault } from "../../helpers/fault.ts";
import { ANY, type Key, type NewRow, type Range, type Row, type Schedule } from "../../model/store.ts";
import type { Codec, Payload } from "./codec.ts";
import { after, beyond } from "./ranges.ts";

const PAGE = 250;

export interface Stored<Value> extends Schedule {
  key: Key;
  etag: string;
  value: Value;
  payload?: Payload | undefined;
}

export interface Index extends Schedule {
  tag?: string | undefined;
}

/** Typed records of one sort, each of which knows its own key. Nobody may alter one. Every failure is a Fault. */
export class Table<Value> {
  readonly #codec: Codec;
  readonly #keyOf: (value: Value) => Key;

  constructor(codec: Codec, keyOf: (value: Value) => Key) {
    this.#codec = codec;
    this.#keyOf = keyOf;
  }

  async get(key: Key): Promise<Stored<Value> | undefined> {
    const row = await this.#codec.store.get(key).catch(asFault);
    const stored = row && (await this.decode(row));
    if (stored) this.#codec.remember(stored);
    return stored;
  }

  /** Writes only if the record is still `previous`, or still absent. Undefined means that it was not. */
  swap(previous: Stored<Value> | undefined, value: Value, index: Index = {}): Promise<Stored<Value> | undefined> {
    return this.#write(previous, value, index, (row) => this.#codec.store.put(row, previous?.etag ?? null));
  }

  /** Like a `swap` from nothing, for a record that must never be stored without the row `earlier`. See `Store.putAfter`. */
  createAfter(earlier: Key, value: Value, index: Index): Promise<Stored<Value> | undefined> {
    const { store } = this.#codec;
    if (!("putAfter" in store)) return this.swap(undefined, value, index);
    return this.#write(undefined, value, index, async (row) => store.putAfter?.(earlier, row));
  }

  /** Writes whatever is there. */
  set(value: Value, index: Index = {}): Promise<void> {
    return this.setUnder([this.#keyOf(value)], value, index);
  }

  /** Files one record under several keys, and encrypts it once. */
  async setUnder(keys: [Key, ...Key[]], value: Value, index: Index): Promise<void> {
    try {
      const first = await this.#codec.encode(keys[0], value);
      const put = async (key: Key): Promise<unknown> => {
        // The chunks of a large record belong to one key.
        const { bytes } = first.payload && key !== keys[0] ? await this.#codec.encode(key, value) : first;
        return this.#codec.store.put(rowOf(key, index, bytes), ANY);
      };
      await Promise.all(keys.map(put));
    } catch (error) {
      asFault(error);
    }
  }

  /** Reads, changes and writes until no other writer comes between. */
  async update(key: Key, change: (value: Value | undefined) => [Value, Index?] | undefined): Promise<void> {
    for (;;) {
      const previous = await this.get(key);
      const next = change(previous?.value);
      if (!next || (await this.swap(previous, ...next))) return;
    }
  }

  /** Moves a record to the key that it would get now. */
  async refile(stored: Stored<Value>, index: Index): Promise<void> {
    if (this.#keyOf(stored.value).id === stored.key.id) return;
    await this.set(stored.value, index);
    await this.remove(stored);
  }

  reschedule({ key, etag }: Stored<Value>, schedule: Schedule): Promise<boolean> {
    return this.#codec.store.reschedule(key, etag, schedule).catch(asFault);
  }

  /** Given a record, it deletes only that version of it. */
  remove(target: Stored<Value> | Key): Promise<boolean> {
    const [key, condition] = "key" in target ? [target.key, target.etag] : [target, ANY];
    return this.#codec.store.delete(key, condition).catch(asFault);
  }

  async *list(partition: string, prefix?: string): AsyncIterable<Stored<Value>> {
    try {
      for await (const row of this.#codec.store.list(partition, prefix)) {
        const stored = await this.decode(row);
        if (stored) yield stored;
      }
    } catch (error) {
      asFault(error);
    }
  }

  /** Like `list`, but from the id `from` on. It is for work on each record, which usually reads the record again. */
  async *listFrom(partition: string, prefix: string, from: string): AsyncIterable<Stored<Value>> {
    for (let range = { from, to: beyond(prefix), limit: PAGE }; ; ) {
      const rows = await this.#codec.store.range(partition, range).catch(asFault);
      for (const row of rows) {
        const stored = await this.decode(row);
        if (!stored) continue;
        this.#codec.remember(stored);
        yield stored;
      }
      const last = rows[PAGE - 1];
      if (!last) return;
      range = { ...range, from: after(last.id) };
    }
  }

  async range(partition: string, range: Range): Promise<Stored<Value>[]> {
    const rows = await this.#codec.store.range(partition, range).catch(asFault);
    return (await Promise.all(rows.map((row) => this.decode(row)))).filter((stored) => stored !== undefined);
  }

  /** The last written first. The index may lag, so a record may no longer be what its tag says. */
  async *find(tag: string): AsyncIterable<Stored<Value>> {
    try {
      for await (const key of this.#codec.store.find(tag)) {
        const stored = await this.get(key);
        if (stored) yield stored;
      }
    } catch (error) {
      asFault(error);
    }
  }

  async #write(
    previous: Stored<Value> | undefined,
    value: Value,
    index: Index,
    put: (row: NewRow) => Promise<string | undefined>,
  ): Promise<Stored<Value> | undefined> {
    try {
      const key = this.#keyOf(value);
      const { bytes, payload } = await this.#codec.encode(key, value);
      const etag = await put(rowOf(key, index, bytes));
      if (etag === undefined) return undefined;
      const stored = { key, etag, dueAt: index.dueAt, expiresAt: index.expiresAt, value, payload };
      this.#codec.remember(stored);
      if (previous?.payload && previous.payload.digest !== payload?.digest) {
        await this.#codec.discard(key, previous.payload);
      }
      return stored;
    } catch (error) {
      return asFault(error);
    }
  }

  /** For a row of this table that the caller has read from the store. */
  async decode(row: Row): Promise<Stored<Value> | undefined> {
    const { partition, id, etag, dueAt, expiresAt } = row;
    const key = { partition, id };
    const decoded = await this.#codec.decode(row).catch(asFault);
    if (decoded) return { key, etag, dueAt, expiresAt, value: decoded.value as Value, payload: decoded.payload };
    const newer = await this.#codec.store.get(key).catch(asFault);
    if (newer?.etag === etag) throw new Fault(`the record ${partition}/${id} has lost its payload`);
    return newer && this.decode(newer);
  }
}

function rowOf({ partition, id }: Key, { dueAt, expiresAt, tag }: Index, value: Uint8Array): NewRow {
  return { partition, id, dueAt, expiresAt, tag, value };
}
