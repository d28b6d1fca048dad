import { afterAll, beforeAll, onTestFailed, onTestFinished } from "vitest";
import { Database } from "../../shared/adapters/postgres/database.ts";
import { migrate } from "../../shared/adapters/postgres/migrate.ts";
import { Presence } from "../../shared/adapters/postgres/presence.ts";
import { DatabaseTime } from "../../shared/adapters/postgres/time.ts";
import { startFairlead } from "../support/fairlead.ts";
import { STORE_KEY, startPostgres, type TestPostgres } from "../testbed/postgres.ts";

/** One server for all tests of a file. */
export function usePostgres() {
  const server = {} as TestPostgres;
  beforeAll(async () => void Object.assign(server, await startPostgres()));
  afterAll(() => server.stop());
  return server;
}

/** What one process has of a database, until the test ends. It has not yet joined the replicas. */
export async function connect(url: string, leaseMs?: number) {
  const db = new Database(url);
  const presence = new Presence(db, new DatabaseTime(), leaseMs);
  onTestFinished(() => presence.leave().then(() => db.close()));
  await migrate(db);
  return { db, presence };
}

/** `fairlead run` on the database, until the test ends. */
export async function startReplica(url: string, rules: string, flags: string[] = [], env = {}) {
  const replica = await startFairlead(["--rules", rules, ...flags], {
    env: { FAIRLEAD_DATABASE: url, FAIRLEAD_STORE_KEY: STORE_KEY, ...env },
  });
  onTestFailed(() => console.error(replica.log().slice(-3000)));
  onTestFinished(() => replica.stop("SIGKILL").then(() => {}));
  return replica;
}
