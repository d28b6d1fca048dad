import { closeSync, openSync } from "node:fs";
import Libsql from "libsql";
import { Health } from "./health.ts";

/** libsql aborts the process on a boolean, so nothing else may be bound. */
export type Value = string | number | Buffer | null;

export interface Statement {
  /** Gives the number of rows changed. */
  run(...values: Value[]): number;
  /** Rows are arrays of columns. For a single row, `get` costs far less than `all`. */
  get<Columns>(...values: Value[]): Columns | undefined;
  all<Columns>(...values: Value[]): Columns[];
}

interface Write {
  change: () => unknown;
  isHurried: boolean;
  resolve: (result: unknown) => void;
  reject: (error: unknown) => void;
}

const SCHEMA_VERSION = 1;
const CACHE_KIB = 8192;
/** Ids are hashes, so index pages are written in no order. A longer log copies each of them back less often. */
const CHECKPOINT_PAGES = 8000;
/** A commit this large means that there is a backlog. The next one then waits a moment, so that it carries more. */
const BUSY_WRITES = 8;
const LINGER_MS = 8;

/** One SQLite file, held by one process. Writes that are asked for in the same turn share a commit. */
export class Database {
  readonly #db: Libsql.Database;
  readonly #health: Health;
  readonly #forgetters: (() => void)[] = [];
  #writes: Write[] = [];
  #reusable: Statement | undefined;
  #busy = false;
  #isHurried = false;
  #lingering: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(path: string) {
    closeSync(openSync(path, "a", 0o600));
    this.#db = new Libsql(path, { timeout: 0 });
    this.#health = new Health(path, () => this.write(() => this.#writeVersion()));
    try {
      this.#db.exec("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
      this.#db.exec(`PRAGMA cache_size = -${CACHE_KIB}; PRAGMA wal_autocheckpoint = ${CHECKPOINT_PAGES}`);
      const [[version] = [0]] = this.prepare("PRAGMA user_version").all<[number]>();
      if (version > SCHEMA_VERSION) throw new Error(`it has format ${version}, which needs a newer fairlead`);
      // This write takes the lock, which the exclusive mode then keeps.
      this.#writeVersion();
    } catch (error) {
      const noted = this.#health.note(error);
      this.#health.close();
      this.#db.close();
      if (this.outage) throw noted;
      const busy = (error as { code?: string }).code === "SQLITE_BUSY";
      const cause = busy ? "another fairlead process is using it" : (error as Error).message;
      throw new Error(`cannot open ${path}: ${cause}`, { cause: error });
    }
  }

  /** Why the file cannot be relied on, while that lasts. */
  get outage(): string | undefined {
    return this.#health.outage;
  }

  define(sql: string): void {
    this.#watched(() => this.#db.exec(sql));
  }

  prepare(sql: string): Statement {
    const statement = this.#watched(() => this.#db.prepare(sql));
    if (statement.columns().length > 0) statement.raw(true);
    // A statement of libsql goes on working after its database is closed.
    const open = (): typeof statement => {
      if (this.#closed) throw new Error("the database is closed");
      return statement;
    };
    return {
      run: (...values) => this.#watched(() => open().run(values).changes),
      get: <Columns>(...values: Value[]) => this.#watched(() => open().get(values)) as Columns | undefined,
      all: <Columns>(...values: Value[]) => this.#watched(() => open().all(values)) as Columns[],
    };
  }

  /** The file never shrinks, but what was deleted makes room within it. */
  reusableBytes(): number {
    this.#reusable ??= this.prepare("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size");
    return this.#reusable.get<[number]>()?.[0] ?? 0;
  }

  /** `forget` drops what a `change` has kept in memory. It is called at each rollback, and when the database closes. */
  onUndo(forget: () => void): void {
    this.#forgetters.push(forget);
  }

  /**
   * Runs `change` in the next commit, and gives its result once the commit is on disk. `change` may be rolled back and
   * run again, so it must change nothing but the database and what `onUndo` drops.
   */
  write<Result>(change: () => Result): Promise<Result> {
    return new Promise((resolve, reject) => {
      const isHurried = this.#isHurried;
      if (this.#writes.push({ change, isHurried, resolve: resolve as Write["resolve"], reject }) === 1) {
        if (this.#busy && !isHurried) this.#lingering = setTimeout(() => this.#commit(), LINGER_MS);
        else setImmediate(() => this.#commit());
      }
    });
  }

  /** The next commit waits for no further writes, and those that are asked for from now on hear of it first. */
  hurry(): void {
    this.#isHurried = true;
    if (this.#lingering) setImmediate(() => this.#commit());
    this.#stopLingering();
  }

  close(): void {
    this.#commit();
    this.#closed = true;
    for (const forget of this.#forgetters) forget();
    this.#health.close();
    // The file stays open until the statements are collected, so let go of the lock by hand.
    this.#db.exec("PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL; SELECT 1 FROM sqlite_schema");
    this.#db.close();
  }

  #writeVersion(): void {
    this.#db.exec(`PRAGMA user_version = ${SCHEMA_VERSION}`);
  }

  #watched<Result>(use: () => Result): Result {
    try {
      return use();
    } catch (error) {
      throw this.#health.note(error);
    }
  }

  #stopLingering(): void {
    clearTimeout(this.#lingering);
    this.#lingering = undefined;
  }

  #commit(): void {
    this.#stopLingering();
    this.#isHurried = false;
    const writes = this.#writes;
    if (writes.length === 0) return;
    this.#writes = [];
    this.#busy = writes.length >= BUSY_WRITES;
    this.#transact(writes);
  }

  /**
   * A commit that fails is made again in halves, until the write at fault stands alone. Savepoints would not do: a full
   * disk undoes the whole transaction, and may show only at its end.
   */
  #transact(writes: Write[]): void {
    try {
      if (this.#closed) throw new Error("the database is closed");
      this.#db.exec("BEGIN");
      const results = writes.map(({ change }) => change());
      this.#db.exec("COMMIT");
      for (const hurried of [true, false]) {
        for (const [index, { isHurried, resolve }] of writes.entries())
          if (isHurried === hurried) resolve(results[index]);
      }
    } catch (error) {
      for (const forget of this.#forgetters) forget();
      if (!this.#closed && this.#db.inTransaction) this.#db.exec("ROLLBACK");
      if (writes.length === 1) {
        writes[0]?.reject(this.#health.note(error));
        return;
      }
      const half = writes.length >> 1;
      this.#transact(writes.slice(0, half));
      this.#transact(writes.slice(half));
    }
  }
}
