// A real PostgreSQL on loopback, which syncs its commits as it would in production.
// It offers TLS, and asks every user but "tests" for a password.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { issue } from "./certificates.ts";
import { type Daemon, freePort, startDaemon } from "./processes.ts";
import { findPrograms } from "./programs.ts";

const DEBIAN = "/usr/lib/postgresql";

const programs = findPrograms({
  name: "postgresql",
  programs: ["initdb", "postgres"],
  packages: ["postgresql"],
  searchFirst: existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : [],
});

export const postgresAvailable: boolean = programs !== undefined;

export const STORE_KEY = Buffer.alloc(32, "the tests' key").toString("base64");
export const PASSWORD = "planted-database-pass";

/** Servers that refuse to run as root take root for nobody in a user namespace, where they can still read root's cache. */
export function withoutRoot(program: string, args: string[]): [string, string[]] {
  return userInfo().uid === 0
    ? ["unshare", ["--map-user=65534", "--map-group=65534", program, ...args]]
    : [program, args];
}

/** Runs one statement on a connection of its own, and gives its rows. */
export async function sql(url: string, text: string, values: unknown[] = []) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

export async function startPostgres() {
  if (!programs) throw new Error("postgres is missing");
  const { postgres } = programs;
  const folder = mkdtempSync(join(tmpdir(), "fairlead-postgres-"));
  const [data, port] = [join(folder, "data"), await freePort()];
  const urlOf = (database: string) => `postgres://tests:${PASSWORD}@127.0.0.1:${port}/${database}`;
  const initdb = ["-D", data, "-U", "tests", "-A", "trust", "-N", "-E", "UTF8", "--locale=C"];
  await promisify(execFile)(...withoutRoot(programs.initdb, initdb));
  writeFileSync(join(data, "pg_hba.conf"), "host all tests all trust\nhost all all all scram-sha-256\n");
  const ca = issue(folder, "database-ca");
  issue(data, "server", ca);
  const flags = ["-D", data, "-h", "127.0.0.1", "-p", String(port), "-k", "", "-c", "ssl=on"];
  async function launch() {
    const launched = startDaemon(...withoutRoot(postgres, flags), join(folder, "log"));
    await launched.until(async () => (await sql(urlOf("postgres"), "SELECT 1")).length === 1);
    return launched;
  }
  let daemon: Daemon | undefined = await launch();
  const pid = () => Number.parseInt(readFileSync(join(data, "postmaster.pid"), "utf8"), 10);
  /** Ends every connection without a checkpoint, so the next start has to recover from the log. */
  async function crash() {
    if (!daemon) return;
    process.kill(pid(), "SIGQUIT");
    await daemon.until(async () => !existsSync(join(data, "postmaster.pid"))).catch(() => {});
    await daemon.kill();
    daemon = undefined;
  }
  return {
    port,
    caFile: ca.certFile,
    pid,
    crash,
    async start() {
      daemon = await launch();
    },
    /** Gives the URL of a new, empty database. */
    async createDatabase() {
      const name = `test_${randomUUID().slice(0, 8)}`;
      await sql(urlOf("postgres"), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    log: () => readFileSync(join(folder, "log"), "utf8"),
    async stop() {
      await crash();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

export type TestPostgres = Awaited<ReturnType<typeof startPostgres>>;
