import { describe } from "vitest";
import { PostgresQueue } from "../../shared/adapters/postgres/queue.ts";
import { PostgresStore } from "../../shared/adapters/postgres/store.ts";
import { queueContract } from "../contracts/queue.ts";
import { storeContract } from "../contracts/store.ts";
import { postgresAvailable } from "../testbed/postgres.ts";
import { connect, usePostgres } from "./support.ts";

const PLACES = { perPeer: 16, total: 64, movingLanes: 64 };

describe.skipIf(!postgresAvailable)("PostgreSQL", () => {
  const server = usePostgres();

  async function replica(url: string, leaseMs?: number) {
    const { db, presence } = await connect(url, leaseMs);
    const queue = new PostgresQueue(db, presence, "test", PLACES);
    await presence.join();
    return { db, presence, queue };
  }

  storeContract("PostgreSQL", async (now) => {
    const { db, presence } = await connect(await server.createDatabase());
    return new PostgresStore(db, presence, now);
  });
  queueContract("PostgreSQL", async () => (await replica(await server.createDatabase())).queue);
});
