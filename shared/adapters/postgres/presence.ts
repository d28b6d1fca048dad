import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { hashOfText } from "../../model/hash.ts";
import { messageOf } from "../../model/problem.ts";
import type { Replicas } from "../../model/replicas.ts";
import { Batches } from "./batches.ts";
import type { Database } from "./database.ts";
import type { DatabaseTime } from "./time.ts";

/** With the next heartbeat of another replica, the work of one that is killed moves within 12 s. */
export const LEASE_MS = 10_000;
const BEATS_A_LEASE = 5;
/** How long a process that stops waits for the database to hear of it. */
const LEAVE_MS = 2000;
/** As many as `fairlead_due` deals the rows out to. */
const SLOTS = 256;

interface Beat {
  me: number;
  living: number[];
  now: number;
}

/**
 * This process as one of the replicas: its lease, which covers every message that it holds, and its part of the other work.
 * It says `beat` after each renewal. Before that it says `division` if the living have changed, and `lapse` if the others had
 * taken it for dead.
 */
export class Presence extends EventEmitter<{ beat: []; division: []; lapse: [] }> implements Replicas {
  /** 0 while the process is no replica. */
  id = 0;
  living: number[] = [];
  /** This replica's part of the due rows. Undefined stands for all. */
  slots: number[] | undefined;
  /** Why the last heartbeat failed. */
  outage: string | undefined;
  /** Finds its row. The number would not do, since a database that goes back in time gives numbers out again. */
  readonly #process = randomUUID();
  readonly #db: Database;
  readonly #time: DatabaseTime;
  readonly #leaseMs: number;
  readonly #beats = new Batches<void, void>({ shareOf: () => 0, run: () => this.#beat().then(() => []) });
  #timer: NodeJS.Timeout | undefined;
  #owned = new Set<number>();
  #leasedUntil = 0;

  constructor(db: Database, time: DatabaseTime, leaseMs: number = LEASE_MS) {
    super();
    this.#db = db;
    this.#time = time;
    this.#leaseMs = leaseMs;
  }

  get division(): string {
    return `${this.id} of ${this.living}`;
  }

  /** False from the moment at which another replica may take this one's messages. */
  get isLeased(): boolean {
    return performance.now() < this.#leasedUntil;
  }

  owns(name: string): boolean {
    return this.#owned.has(Number.parseInt(hashOfText(name).slice(0, 4), 16) % SLOTS);
  }

  async join(): Promise<void> {
    const renew = (): void => {
      this.#beats.add().catch((error: unknown) => {
        this.outage = messageOf(error);
      });
    };
    this.#timer = setInterval(renew, this.#leaseMs / BEATS_A_LEASE);
    this.#db.listen("replicas", renew);
    await this.#beats.add();
  }

  /** The others take over at once. If the database cannot be told, they do when the lease runs out. */
  async leave(): Promise<void> {
    if (!this.#timer) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#leasedUntil = 0;
    const remove = `WITH gone AS (DELETE FROM fairlead_replicas WHERE process = $1) SELECT fairlead_announce('replicas', '')`;
    // A heartbeat that is under way would otherwise find the row gone, and make a new one.
    const left = this.#beats.add().then(() => this.#db.query(remove, [this.#process]));
    await Promise.race([left.catch(() => {}), sleep(LEAVE_MS, undefined, { ref: false })]);
  }

  async #beat(): Promise<void> {
    if (!this.#timer) return;
    const asked = performance.now();
    const { me, living } = await this.#time.learnFrom(() =>
      this.#db.value<Beat>("SELECT fairlead_beat($1, $2)", [this.#process, this.#leaseMs]),
    );
    const [before, hasLapsed] = [this.division, this.id !== 0 && this.id !== me];
    Object.assign(this, { id: me, living, outage: undefined });
    if (!this.#timer) return;
    this.#leasedUntil = asked + this.#leaseMs;
    if (this.division !== before) {
      this.#owned = new Set(slotsOf(me, living));
      this.slots = living.length > 1 ? [...this.#owned] : undefined;
      this.emit("division");
    }
    if (hasLapsed) this.emit("lapse");
    this.emit("beat");
  }
}

/** Each slot goes to the replica that ranks first for it, so a replica that comes or goes moves only its own slots. */
function slotsOf(me: number, living: number[]): number[] {
  const rank = (replica: number, slot: number): string => hashOfText(`${replica}/${slot}`);
  return Array.from({ length: SLOTS }, (_, slot) => slot).filter((slot) =>
    living.every((other) => rank(other, slot) <= rank(me, slot)),
  );
}
