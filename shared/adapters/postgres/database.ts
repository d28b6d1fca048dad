import { Socket } from "node:net";
import pg from "pg";
import { sleep } from "../../helpers/concurrency.ts";
import { messageOf } from "../../model/problem.ts";

/** A database that takes longer is away, and publishers hear so. */
const TIMEOUT_MS = 10_000;
/** The store's reads and writes, each queue and the heartbeat take one each at most. The rest are for listings. */
const CONNECTIONS = 8;
const RELISTEN_MS = 1000;
const CHANNEL = "fairlead";
/** How `pg` says that the server asks for a password and there is none. */
const NO_PASSWORD = /client password must be a/;

/**
 * Each call is one statement and its own transaction, and no connection keeps a setting or a prepared statement. So a pooler
 * in transaction mode may stand in between, and a process that is stopped between two calls holds no lock.
 */
export class Database {
  readonly #config: pg.ClientConfig;
  /** For errors. The URL may hold a password. */
  readonly #name: string;
  readonly #pool: pg.Pool;
  readonly #sockets = new Set<Socket>();
  readonly #closing = new AbortController();
  readonly #listeners = new Map<string, (detail: string) => void>();
  #listening: Promise<void> | undefined;

  constructor(url: string) {
    this.#config = {
      connectionString: url,
      fallback_application_name: "fairlead",
      connectionTimeoutMillis: TIMEOUT_MS,
      query_timeout: TIMEOUT_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: TIMEOUT_MS,
      stream: () => this.#newSocket(),
    };
    const { host, port, database } = new pg.Client(this.#config);
    this.#name = `the database ${database} at ${host}:${port}`;
    // The pool replaces an idle connection that breaks, and the next call reports a lasting fault.
    this.#pool = new pg.Pool({ ...this.#config, max: CONNECTIONS }).on("error", () => {});
  }

  /** Gives each row as an array of its columns. Without `values`, the text may hold several statements. */
  async query<Columns extends unknown[]>(text: string, values: unknown[] = []): Promise<Columns[]> {
    try {
      return (await this.#pool.query<Columns>({ text, values, rowMode: "array" })).rows;
    } catch (error) {
      const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error);
      throw this.fault(NO_PASSWORD.test(cause) ? "it asks for a password: put it in the URL or in PGPASSWORD" : cause);
    }
  }

  /** For a statement that gives one row of one column. */
  async value<Value>(text: string, values: unknown[] = []): Promise<Value> {
    return (await this.query<[Value]>(text, values))[0]?.[0] as Value;
  }

  fault(cause: string): Error {
    return new Error(`${this.#name}: ${cause}`);
  }

  /** Hears what `fairlead_announce` says on this topic. Announcements get lost, so whoever listens must poll too. */
  listen(topic: string, hear: (detail: string) => void): void {
    this.#listeners.set(topic, hear);
    this.#listening ??= this.#listenUntilClosed();
  }

  /** Calls that are under way fail. */
  async close(): Promise<void> {
    this.#closing.abort();
    const ended = this.#pool.end();
    // `pg` waits for the server to hang up, which a silent one never does, and leaves the socket of a failed login open.
    for (const socket of this.#sockets) socket.destroy();
    await Promise.all([this.#listening, ended]);
  }

  #newSocket(): Socket {
    const socket: Socket = new Socket().once("close", () => this.#sockets.delete(socket));
    this.#sockets.add(socket);
    return socket;
  }

  async #listenUntilClosed(): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      await this.#listenUntilCut().catch(() => {});
      await sleep(RELISTEN_MS, signal);
    }
  }

  async #listenUntilCut(): Promise<void> {
    // This throws while a certificate file that the URL names is missing.
    const client = new pg.Client(this.#config).on("notification", ({ payload = "" }) => {
      const space = payload.indexOf(" ");
      this.#listeners.get(payload.slice(0, space))?.(payload.slice(space + 1));
    });
    await new Promise((hangUp) => {
      client.on("error", hangUp).on("end", () => hangUp(undefined));
      client
        .connect()
        .then(() => client.query(`LISTEN ${CHANNEL}`))
        .catch(hangUp);
    });
    client.connection.stream.destroy();
  }
}
