export interface Key {
  /** At most 512 bytes of printable ASCII, as is `id`. */
  partition: string;
  id: string;
}

/** Times are milliseconds since 1970. */
export interface Schedule {
  /** `due` finds the row from then on. */
  dueAt?: number | undefined;
  /** The row counts as absent from then on. */
  expiresAt?: number | undefined;
}

export interface NewRow extends Key, Schedule {
  /** At most MAX_VALUE_BYTES. */
  value: Uint8Array;
  /** `find` gives the rows that share a tag. */
  tag?: string | undefined;
}

export interface Row extends NewRow {
  /** Differs after every `put`, and never repeats. */
  etag: string;
}

/** The first `limit` ids from `from` up to and with `to`. */
export interface Range {
  from: string;
  to: string;
  limit: number;
}

export const MAX_VALUE_BYTES = 256 * 1024;

/** A write happens only if the row has this etag, is absent (null), or whatever its state (ANY). */
export type Condition = string | null;
export const ANY = "*";

/**
 * Rows of bytes. A write is durable when its promise resolves, and `get` and `list` see it from then on.
 * `due` and `find` read indexes that may lag: they suggest rows, and absence from them proves nothing.
 * Calls made at the same time may share a request or a commit, but each succeeds or fails alone.
 */
export interface Store {
  get(key: Key): Promise<Row | undefined>;
  /** Gives the new etag, or undefined when the condition did not hold. */
  put(row: NewRow, condition: Condition): Promise<string | undefined>;
  /**
   * Writes a row that is absent, and only if the row `earlier` exists, whose write may still be under way. A store has this
   * where one process holds it, and where writes take effect in the order of their calls.
   */
  putAfter?(earlier: Key, row: NewRow): Promise<string | undefined>;
  /** Replaces both times and leaves the rest, the etag too. False when the row has changed. */
  reschedule(key: Key, etag: string, schedule: Schedule): Promise<boolean>;
  /** False when the row has another etag or none. With ANY it is always true. */
  delete(key: Key, condition: string): Promise<boolean>;
  /** The rows of one partition whose id starts with `prefix`, by id. */
  list(partition: string, prefix?: string): AsyncIterable<Row>;
  /** Some rows of one partition, by id. Unlike `list`, it reads no more than it gives. */
  range(partition: string, range: Range): Promise<Row[]>;
  /**
   * One page of all rows, in an order of the store's own. `next` is absent on the last page. A row that exists from the
   * first page to the last is on exactly one. Only exports and imports may need it.
   */
  scan(after: Key | undefined, limit: number): Promise<{ rows: Row[]; next?: Key | undefined }>;
  /** Rows that are due at `now`, the longest overdue first. A store may give each of its processes a part of them. */
  due(now: number, limit: number): Promise<Key[]>;
  /** The rows with this tag, the last written first. */
  find(tag: string): AsyncIterable<Key>;
  /** Frees the space of some expired rows, where the database does not do so itself. */
  collect(): Promise<void>;
  /** Why it is out of use, for a store that can be so while some calls still succeed. */
  outage?(): string | undefined;
}
