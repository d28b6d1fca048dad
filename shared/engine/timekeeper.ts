import { setTimeout as sleep } from "node:timers/promises";
import type { Clock, ClockReading } from "../model/clock.ts";
import type { Queue } from "../model/queue.ts";
import type { Parts } from "./parts.ts";
import { Codec } from "./store/codec.ts";
import type { Table } from "./store/table.ts";
import { createTables, KEYS } from "./store/tables.ts";

/** No stamp is further than this past the stored reading, so a process that starts this much later repeats none. */
const STAMPS_MS = 200;
/** Without events, a reading is stored this often. Work is this late at most after a restart with the clock set back. */
const IDLE_MS = 10_000;

/** Carries a clock across restarts and between replicas, through the store. */
export class Timekeeper {
  readonly #clock: Clock;
  readonly #table: Table<ClockReading>;
  #storedAt = 0;

  constructor({ clock, store, keyring }: Pick<Parts, "clock" | "store" | "keyring">) {
    this.#clock = clock;
    this.#table = createTables(new Codec(store, keyring, clock.now)).clock;
  }

  /** Call this before the clock is used. */
  async resume(): Promise<void> {
    const last = (await this.#table.get(KEYS.clock))?.value;
    if (!last) return;
    const at = last.at + STAMPS_MS + 1;
    // Waiting is better than running ahead. Otherwise: (1) a new replica stamps a Create with a time still to come;
    // (2) the publisher sends the Delete to an older replica, whose stamp is earlier; (3) the Create wins.
    // Test: "a replica that has just started stamps no event ahead of the others".
    const aheadMs = Math.min(at - this.#clock.now(), STAMPS_MS + 1);
    if (aheadMs > 0) await sleep(aheadMs);
    this.#clock.resume({ ...last, at });
  }

  /** Call this often. Nothing is written until the stored reading is old, which it is at once after a step forwards. */
  async tick(): Promise<void> {
    if (this.#clock.now() - this.#storedAt >= IDLE_MS) await this.#store();
  }

  /**
   * The events queue, such that the stamps in what it takes are covered by the stored reading. Events are taken while the
   * store is down, so a send neither waits for that write nor fails with it. In SQLite the two share a commit.
   */
  covering(events: Queue): Queue {
    return {
      send: (messages) => {
        if (this.#clock.now() - this.#storedAt > STAMPS_MS) this.#store().catch(() => {});
        return events.send(messages);
      },
      receive: (max, signal) => events.receive(max, signal),
      depth: () => events.depth(),
      refusal: () => events.refusal?.(),
    };
  }

  #store(): Promise<void> {
    this.#storedAt = this.#clock.now();
    return this.#table.update(KEYS.clock, (stored) => {
      if (stored) this.#clock.join(stored);
      return [this.#clock.read()];
    });
  }
}
