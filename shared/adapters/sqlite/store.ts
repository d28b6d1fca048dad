import { randomUUID } from "node:crypto";
import { Recent } from "../../helpers/recent.ts";
import {
  ANY,
  type Condition,
  type Key,
  type NewRow,
  type Range,
  type Row,
  type Schedule,
  type Store,
} from "../../model/store.ts";
import type { Database, Statement } from "./database.ts";

type Columns = [string, string, ArrayBuffer | Uint8Array, string | null, number | null, number | null];

/** The rows of a page as JSON, each with the length of its value, and the values one after another. */
type Page = [rows: string, values: ArrayBuffer | Buffer | null];
type Outline = [id: string, etag: string, length: number, tag: string | null, number | null, number | null];

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS records (
    partition TEXT NOT NULL, id TEXT NOT NULL, etag TEXT NOT NULL, tag TEXT, due_at INTEGER, expires_at INTEGER,
    value BLOB NOT NULL, UNIQUE (partition, id));
  CREATE INDEX IF NOT EXISTS records_due ON records (due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX IF NOT EXISTS records_expiry ON records (expires_at) WHERE expires_at IS NOT NULL;
  CREATE INDEX IF NOT EXISTS records_tag ON records (tag) WHERE tag IS NOT NULL;`;
const SELECT = "SELECT id, etag, value, tag, due_at, expires_at FROM records";
const KEY = "partition = ?1 AND id = ?2";
const alive = (now: string): string => `(expires_at IS NULL OR expires_at > ${now})`;
// `INSERT ... SELECT ... WHERE` could hold the condition too, but takes twice as long as `VALUES`.
const NEW_ROW = "INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
/** SQLite would write a fraction with only 15 digits in all. */
const exact = (time: string): string => `iif(typeof(${time}) = 'real', json(quote(${time})), ${time})`;
/** libsql takes over twice as long to hand over the same rows one by one. */
const asPage = (select: string): string =>
  `SELECT json_group_array(json_array(id, etag, length(value), tag, ${exact("due_at")}, ${exact("expires_at")})),
    CAST(group_concat(value, '') AS BLOB) FROM (${select})`;
const PAGE = 100;
const RECENT_ROWS = 512;
const LARGEST_RECENT_BYTES = 4096;

const SQL = {
  get: `${SELECT} WHERE ${KEY} AND ${alive("?3")}`,
  etag: `SELECT etag FROM records WHERE ${KEY} AND ${alive("?3")}`,
  insert: `INSERT OR IGNORE ${NEW_ROW}`,
  // A replaced row gets a new rowid, which is how `find` knows the order of writing.
  replace: `INSERT OR REPLACE ${NEW_ROW}`,
  updateIf: `UPDATE records SET etag = ?3, tag = ?4, due_at = ?5, expires_at = ?6, value = ?7
    WHERE ${KEY} AND etag = ?8 AND ${alive("?9")}`,
  reschedule: `UPDATE records SET due_at = ?5, expires_at = ?6 WHERE ${KEY} AND etag = ?3 AND ${alive("?4")}`,
  delete: `DELETE FROM records WHERE ${KEY}`,
  deleteIf: `DELETE FROM records WHERE ${KEY} AND etag = ?3 AND ${alive("?4")}`,
  list: asPage(`${SELECT} WHERE partition = ?1 AND id >= ?2 AND id < ?3 AND ${alive("?4")} ORDER BY id LIMIT ${PAGE}`),
  range: asPage(`${SELECT} WHERE partition = ?1 AND id BETWEEN ?2 AND ?3 AND ${alive("?4")} ORDER BY id LIMIT ?5`),
  scan: `SELECT partition, id, etag, value, tag, due_at, expires_at FROM records
    WHERE (partition, id) > (?1, ?2) AND ${alive("?3")} ORDER BY partition, id LIMIT ?4`,
  due: `SELECT partition, id FROM records WHERE due_at <= ?1 AND ${alive("?3")} ORDER BY due_at LIMIT ?2`,
  find: `SELECT partition, id, rowid FROM records WHERE tag = ?1 AND rowid < ?2 AND ${alive("?3")}
    ORDER BY rowid DESC LIMIT ${PAGE}`,
  collect: "DELETE FROM records WHERE rowid IN (SELECT rowid FROM records WHERE expires_at <= ?1 LIMIT 5000)",
};

export class SqliteStore implements Store {
  readonly #db: Database;
  readonly #now: () => number;
  readonly #sql: Record<keyof typeof SQL, Statement>;
  /** The small rows that were last read or written, by `nameOf`. One process holds the file, so they can be kept exact. */
  readonly #recent = new Recent<Row>(RECENT_ROWS);

  constructor(db: Database, now: () => number = Date.now) {
    db.define(SCHEMA);
    db.onUndo(() => this.#recent.clear());
    this.#db = db;
    this.#now = now;
    const statements = Object.entries(SQL).map(([name, sql]) => [name, db.prepare(sql)]);
    this.#sql = Object.fromEntries(statements) as Record<keyof typeof SQL, Statement>;
  }

  async get(key: Key): Promise<Row | undefined> {
    const recent = this.#recentRow(key);
    if (recent) return recent;
    const columns = this.#sql.get.get<Columns>(key.partition, key.id, this.#now());
    const row = columns && rowOf(key.partition, columns);
    if (row) this.#remember(row);
    return row;
  }

  #remember(row: Row): void {
    if (row.value.byteLength <= LARGEST_RECENT_BYTES) this.#recent.set(nameOf(row), row);
    else this.#recent.delete(nameOf(row));
  }

  #recentRow(key: Key): Row | undefined {
    const row = this.#recent.get(nameOf(key));
    return row && (row.expiresAt ?? Infinity) > this.#now() ? row : undefined;
  }

  put(row: NewRow, condition: Condition): Promise<string | undefined> {
    const etag = randomUUID();
    return this.#db.write(() => (this.#put(row, etag, condition) ? etag : undefined));
  }

  putAfter(earlier: Key, row: NewRow): Promise<string | undefined> {
    const etag = randomUUID();
    return this.#db.write(() => (this.#etagOf(earlier) !== null && this.#put(row, etag, null) ? etag : undefined));
  }

  #etagOf(key: Key): string | null {
    return this.#recentRow(key)?.etag ?? this.#sql.etag.get<[string]>(key.partition, key.id, this.#now())?.[0] ?? null;
  }

  #put(row: NewRow, etag: string, condition: Condition): boolean {
    if (!this.#writeRow(row, etag, condition)) return false;
    const { partition, id, value, tag, dueAt, expiresAt } = row;
    // Most rows that are written without a condition are history, which nobody is about to read.
    if (condition === ANY) this.#recent.delete(nameOf(row));
    else this.#remember({ partition, id, etag, value, tag, dueAt, expiresAt });
    return true;
  }

  #writeRow({ partition, id, tag, dueAt, expiresAt, value }: NewRow, etag: string, condition: Condition): boolean {
    const bytes = Buffer.isBuffer(value) ? value : Buffer.from(value.buffer, value.byteOffset, value.byteLength);
    const columns = [partition, id, etag, tag ?? null, dueAt ?? null, expiresAt ?? null, bytes];
    const sql = this.#sql;
    if (condition === ANY) return sql.replace.run(...columns) > 0;
    if (condition === null && sql.insert.run(...columns) > 0) return true;
    // A row without a tag can keep its rowid, which spares writing a page of the index of keys.
    if (condition !== null && tag === undefined) return sql.updateIf.run(...columns, condition, this.#now()) > 0;
    return this.#etagOf({ partition, id }) === condition && sql.replace.run(...columns) > 0;
  }

  reschedule({ partition, id }: Key, etag: string, { dueAt, expiresAt }: Schedule): Promise<boolean> {
    return this.#db.write(() => {
      this.#recent.delete(nameOf({ partition, id }));
      return this.#sql.reschedule.run(partition, id, etag, this.#now(), dueAt ?? null, expiresAt ?? null) > 0;
    });
  }

  delete({ partition, id }: Key, condition: string): Promise<boolean> {
    return this.#db.write(() => {
      this.#recent.delete(nameOf({ partition, id }));
      if (condition !== ANY) return this.#sql.deleteIf.run(partition, id, condition, this.#now()) > 0;
      this.#sql.delete.run(partition, id);
      return true;
    });
  }

  async *list(partition: string, prefix = ""): AsyncIterable<Row> {
    for (let from = prefix; ; ) {
      const page = rowsOf(partition, this.#sql.list.get(partition, from, `${prefix}\x7f`, this.#now()) as Page);
      for (const row of page) yield row;
      if (page.length < PAGE) return;
      from = `${page[PAGE - 1]?.id} `;
      // Reads never wait, so a long listing would otherwise keep the event loop to itself.
      await new Promise(setImmediate);
    }
  }

  async range(partition: string, { from, to, limit }: Range): Promise<Row[]> {
    await new Promise(setImmediate);
    return rowsOf(partition, this.#sql.range.get(partition, from, to, this.#now(), limit) as Page);
  }

  async scan(after: Key | undefined, limit: number): ReturnType<Store["scan"]> {
    await new Promise(setImmediate);
    const page = this.#sql.scan.all<[string, ...Columns]>(after?.partition ?? "", after?.id ?? "", this.#now(), limit);
    const rows = page.map(([partition, ...columns]) => rowOf(partition, columns));
    const last = rows[limit - 1];
    return { rows, next: last && { partition: last.partition, id: last.id } };
  }

  async due(now: number, limit: number): Promise<Key[]> {
    return this.#sql.due.all<[string, string]>(now, limit, this.#now()).map(([partition, id]) => ({ partition, id }));
  }

  async *find(tag: string): AsyncIterable<Key> {
    for (let before = Number.MAX_SAFE_INTEGER; ; ) {
      const page = this.#sql.find.all<[string, string, number]>(tag, before, this.#now());
      for (const [partition, id, rowid] of page) {
        before = rowid;
        yield { partition, id };
      }
      if (page.length < PAGE) return;
    }
  }

  outage(): string | undefined {
    return this.#db.outage;
  }

  async collect(): Promise<void> {
    const collectSome = (): number => {
      const collected = this.#sql.collect.run(this.#now());
      // A clock that is set back must not bring a collected row back.
      if (collected > 0) this.#recent.clear();
      return collected;
    };
    while ((await this.#db.write(collectSome)) > 0);
  }
}

function nameOf({ partition, id }: Key): string {
  return `${partition}\n${id}`;
}

function rowsOf(partition: string, [rows, values]: Page): Row[] {
  const bytes = new Uint8Array(values ?? new ArrayBuffer(0));
  let end = 0;
  return (JSON.parse(rows) as Outline[]).map(([id, etag, length, tag, dueAt, expiresAt]) => {
    end += length;
    return rowOf(partition, [id, etag, bytes.subarray(end - length, end), tag, dueAt, expiresAt]);
  });
}

function rowOf(partition: string, [id, etag, value, tag, dueAt, expiresAt]: Columns): Row {
  return {
    partition,
    id,
    etag,
    value: value instanceof Uint8Array ? value : new Uint8Array(value),
    tag: tag ?? undefined,
    dueAt: dueAt ?? undefined,
    expiresAt: expiresAt ?? undefined,
  };
}
