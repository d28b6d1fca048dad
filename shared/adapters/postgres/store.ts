import { randomUUID } from "node:crypto";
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
import { Batches, Bytes } from "./batches.ts";
import type { Database } from "./database.ts";
import type { Presence } from "./presence.ts";

type Columns = [id: string, etag: string, value: Buffer, tag: string | null, dueAt: number | null, number | null];

interface Write extends Key, Schedule {
  verb: "put" | "reschedule" | "delete";
  condition: Condition;
  etag?: string;
  tag?: string | undefined;
  value?: Uint8Array;
}

const COLUMNS = "id, etag, value, tag, due_at, expires_at";
const alive = (now: string): string => `coalesce(expires_at > ${now}, true)`;
const PAGE = 100;
const BATCH_CALLS = 256;
const BATCH_BYTES = 4 * 2 ** 20;
const PLAIN_KEY = /^[ -~]{0,512}$/;

const SQL = {
  list: `SELECT ${COLUMNS} FROM fairlead_records WHERE partition = $1 AND id >= $2 AND id < $3 AND ${alive("$4")}
    ORDER BY partition, id LIMIT ${PAGE}`,
  range: `SELECT ${COLUMNS} FROM fairlead_records WHERE partition = $1 AND id BETWEEN $2 AND $3 AND ${alive("$4")}
    ORDER BY partition, id LIMIT $5`,
  scan: `SELECT partition, ${COLUMNS} FROM fairlead_records WHERE (partition, id) > ($1, $2) AND ${alive("$3")}
    ORDER BY partition, id LIMIT $4`,
  find: `SELECT partition, id, tagged FROM fairlead_records WHERE tag = $1 AND tagged < $2 AND ${alive("$3")}
    ORDER BY tagged DESC LIMIT ${PAGE}`,
  collect: `WITH freed AS (
      DELETE FROM fairlead_records WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM fairlead_records WHERE expires_at <= $1 LIMIT 5000 FOR UPDATE SKIP LOCKED)) RETURNING 1)
    SELECT count(*)::integer FROM freed`,
};

/** `due` gives each living replica its own part of the rows, so that no two do the same poll or probe. */
export class PostgresStore implements Store {
  readonly #db: Database;
  readonly #presence: Presence;
  readonly #now: () => number;
  readonly #reads = new Batches<Key, Row | undefined>({
    shareOf: () => 1 / BATCH_CALLS,
    run: (keys) => this.#read(keys),
  });
  readonly #writes = new Batches<Write, boolean>({
    shareOf: ({ value }) => 1 / BATCH_CALLS + (value?.length ?? 0) / BATCH_BYTES,
    run: (writes) => this.#write(writes),
  });

  constructor(db: Database, presence: Presence, now: () => number) {
    this.#db = db;
    this.#presence = presence;
    this.#now = now;
  }

  get(key: Key): Promise<Row | undefined> {
    return isPlain(key) ? this.#reads.add(key) : this.#read([key]).then(([row]) => row);
  }

  async put(
    { partition, id, tag, dueAt, expiresAt, value }: NewRow,
    condition: Condition,
  ): Promise<string | undefined> {
    const etag = randomUUID();
    const write = { verb: "put", partition, id, condition, etag, tag, dueAt, expiresAt, value } as const;
    return (await this.#change(write)) ? etag : undefined;
  }

  reschedule({ partition, id }: Key, etag: string, { dueAt, expiresAt }: Schedule): Promise<boolean> {
    return this.#change({ verb: "reschedule", partition, id, condition: etag, dueAt, expiresAt });
  }

  async delete({ partition, id }: Key, condition: string): Promise<boolean> {
    return (await this.#change({ verb: "delete", partition, id, condition })) || condition === ANY;
  }

  #change(write: Write): Promise<boolean> {
    return isPlain(write) ? this.#writes.add(write) : this.#write([write]).then(([held]) => held === true);
  }

  async #read(keys: Key[]): Promise<(Row | undefined)[]> {
    const asked = JSON.stringify(keys.map(({ partition, id }, place) => ({ place, partition, id })));
    const found = await this.#db.query<[number, ...Columns]>("SELECT * FROM fairlead_read($1, $2)", [
      asked,
      this.#now(),
    ]);
    const rows: Row[] = [];
    for (const [place, ...columns] of found) rows[place] = rowOf((keys[place] as Key).partition, columns);
    return rows;
  }

  async #write(writes: Write[]): Promise<boolean[]> {
    // Every replica locks rows in the order of their keys, so no two batches wait for each other.
    const sorted = writes
      .map((write, place) => ({ write, place, key: `${write.partition}\n${write.id}` }))
      .sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0));
    const bytes = new Bytes();
    const json = JSON.stringify(
      sorted.map(({ write: { value, ...rest } }) => ({ ...rest, ...(value && bytes.add(value)) })),
    );
    const digits = await this.#db.value<string>("SELECT fairlead_write($1, $2, $3)", [
      json,
      bytes.joined(),
      this.#now(),
    ]);
    const results: boolean[] = [];
    for (const [index, { place }] of sorted.entries()) results[place] = digits[index] === "1";
    return results;
  }

  async *list(partition: string, prefix = ""): AsyncIterable<Row> {
    for (let from = prefix; ; ) {
      const page = await this.#db.query<Columns>(SQL.list, [partition, from, `${prefix}\x7f`, this.#now()]);
      for (const columns of page) yield rowOf(partition, columns);
      if (page.length < PAGE) return;
      from = `${page[PAGE - 1]?.[0]} `;
    }
  }

  async range(partition: string, { from, to, limit }: Range): Promise<Row[]> {
    const rows = await this.#db.query<Columns>(SQL.range, [partition, from, to, this.#now(), limit]);
    return rows.map((columns) => rowOf(partition, columns));
  }

  async scan(after: Key | undefined, limit: number): ReturnType<Store["scan"]> {
    const values = [after?.partition ?? "", after?.id ?? "", this.#now(), limit];
    const page = await this.#db.query<[string, ...Columns]>(SQL.scan, values);
    const rows = page.map(([partition, ...columns]) => rowOf(partition, columns));
    const last = rows[limit - 1];
    return { rows, next: last && { partition: last.partition, id: last.id } };
  }

  async due(now: number, limit: number): Promise<Key[]> {
    const values = [now, limit, this.#presence.slots, this.#now()];
    const rows = await this.#db.query<[string, string]>("SELECT * FROM fairlead_due($1, $2, $3, $4)", values);
    return rows.map(([partition, id]) => ({ partition, id }));
  }

  async *find(tag: string): AsyncIterable<Key> {
    for (let before = String(Number.MAX_SAFE_INTEGER); ; ) {
      const page = await this.#db.query<[string, string, string]>(SQL.find, [tag, before, this.#now()]);
      for (const [partition, id, tagged] of page) {
        before = tagged;
        yield { partition, id };
      }
      if (page.length < PAGE) return;
    }
  }

  async collect(): Promise<void> {
    while ((await this.#db.value<number>(SQL.collect, [this.#now()])) > 0);
  }

  outage(): string | undefined {
    return this.#presence.outage;
  }
}

/** The server may refuse any other key, such as a NUL in an id that a request names. That must not fail a whole batch. */
function isPlain({ partition, id }: Key): boolean {
  return PLAIN_KEY.test(partition) && PLAIN_KEY.test(id);
}

function rowOf(partition: string, [id, etag, value, tag, dueAt, expiresAt]: Columns): Row {
  return {
    partition,
    id,
    etag,
    value,
    tag: tag ?? undefined,
    dueAt: dueAt ?? undefined,
    expiresAt: expiresAt ?? undefined,
  };
}
