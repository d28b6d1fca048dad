import { Database } from "../adapters/postgres/database.ts";
import { migrate } from "../adapters/postgres/migrate.ts";
import { Presence } from "../adapters/postgres/presence.ts";
import { PostgresQueue } from "../adapters/postgres/queue.ts";
import { PostgresStore } from "../adapters/postgres/store.ts";
import { DatabaseTime } from "../adapters/postgres/time.ts";
import { limited } from "../adapters/queues/limited.ts";
import { paced } from "../adapters/queues/paced.ts";
import { PLACES } from "../adapters/queues/places.ts";
import type { Settings } from "../engine/settings.ts";
import { createKeyring } from "../engine/store/keyring.ts";
import { SteadyClock } from "../model/clock.ts";
import type { State } from "./state.ts";

/** More than on SQLite, since each turn of the event loop costs several round trips, whatever they carry. */
const MESSAGES_A_TURN = 32;
/** The first answers of a new connection are slow, and a slow answer tells the time badly. */
const TIME_READINGS = 5;

/** State that any number of replicas can share. It makes the tables if they are not there. */
export async function openPostgresState(
  url: string,
  key: string,
  { maxQueued }: Pick<Settings, "maxQueued">,
): Promise<State> {
  const keyring = createKeyring(key);
  const [db, time] = [new Database(url), new DatabaseTime()];
  try {
    await migrate(db);
    for (let reading = 0; reading < TIME_READINGS; reading++)
      await time.learnFrom(async () => ({ now: await db.value<number>("SELECT fairlead_now()") }));
  } catch (error) {
    await db.close();
    throw error;
  }
  const clock = new SteadyClock(time.now);
  const presence = new Presence(db, time);
  return {
    store: new PostgresStore(db, presence, clock.now),
    queues: {
      events: paced(limited(new PostgresQueue(db, presence, "events", PLACES), maxQueued), MESSAGES_A_TURN),
      deliveries: paced(new PostgresQueue(db, presence, "deliveries", PLACES), MESSAGES_A_TURN),
    },
    keyring,
    clock,
    sweepMs: 250,
    width: Infinity,
    async join(log) {
      presence.on("lapse", () => log.warn({}, "this replica's lease ran out, and the others took over its work"));
      presence.on("division", () => log.info({ replica: presence.id, living: presence.living }, "replicas changed"));
      await presence.join();
      return presence;
    },
    close: () => presence.leave().then(() => db.close()),
  };
}
