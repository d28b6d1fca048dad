import { type Places, Scheduler } from "../../helpers/scheduler/index.ts";
import type { Lane } from "../../model/queue.ts";
import { LATE_MS, laneNamed, type Track } from "../queues/lanes.ts";
import type { Claim, Held } from "./messages.ts";

/** What a replica holds, no other can work on. So it holds little more than it is about to hand out. */
const READY_IN_LANE = 128;
const READY_IN_ALL = 512;
const CLAIMED_AT_ONCE = 64;
const CLAIMED_BYTES = 256 * 1024;
const MEMORY_CHARACTERS = 8 * 2 ** 20;

interface LaneState extends Lane, Track {
  name: string;
  ready: Entry[];
  /** The messages that are ready, out or released. */
  held: number;
  isClaiming: boolean;
}

export interface Entry {
  message: Held;
  lane: LaneState;
  /** When the message came into this replica's hand. */
  sentAt: number;
}

/** The messages that one replica holds, and the order in which they are handed out. */
export class Hand {
  readonly lanes = new Map<string, LaneState>();
  readonly #entries = new Map<number, Entry>();
  readonly #scheduler: Scheduler<LaneState>;
  /** Lanes that were given a place when they had nothing ready, and whose claim has since been answered. */
  readonly #placed: LaneState[] = [];
  readonly #claim: (claim: Claim) => Promise<unknown>;
  readonly #onRoom: () => void;
  #ready = 0;
  #characters = 0;

  /** `claim` calls `add` for what it gets. `onRoom` is told when `take` may have a message again. */
  constructor(places: Places, claim: (claim: Claim) => Promise<unknown>, onRoom: () => void) {
    this.#scheduler = new Scheduler(places, onRoom);
    this.#claim = claim;
    this.#onRoom = onRoom;
  }

  get seqs(): number[] {
    return [...this.#entries.keys()];
  }

  /** For one batch of new messages: says of each in turn whether there is room to keep it. */
  room(): (lane: string, body: string) => boolean {
    const kept = { inLane: new Map<string, number>(), inAll: 0, characters: 0 };
    return (name, body) => {
      const lane = this.lanes.get(name);
      const inLane = kept.inLane.get(name) ?? 0;
      if (lane?.unread || lane?.isClaiming || (lane?.ready.length ?? 0) + inLane >= READY_IN_LANE) return false;
      if (this.#ready + kept.inAll >= READY_IN_ALL) return false;
      if (this.#characters + kept.characters + body.length > MEMORY_CHARACTERS) return false;
      kept.inLane.set(name, inLane + 1);
      kept.inAll++;
      kept.characters += body.length;
      return true;
    };
  }

  add(message: Held): void {
    const entry = { message, lane: this.#lane(message.lane), sentAt: Date.now() };
    this.#entries.set(message.seq, entry);
    this.#characters += message.body.length;
    entry.lane.held++;
    this.#makeReady(entry);
  }

  /** Notes that the table has messages of this lane which nobody holds. */
  noteUnread(name: string): void {
    const lane = this.#lane(name);
    if (lane.unread) return;
    lane.unread = true;
    this.#offer(lane);
  }

  /** Gives the message whose turn it is. A lane whose messages are still in the table keeps its place while it claims some. */
  take(): Entry | undefined {
    for (;;) {
      const lane = this.#placed.shift() ?? this.#scheduler.take();
      if (!lane) return undefined;
      const entry = lane.ready.shift();
      if (entry) {
        this.#ready--;
        this.#offer(lane);
        return entry;
      }
      if (lane.unread && !lane.isClaiming) void this.#claimFor(lane);
      else this.#giveBack(lane);
    }
  }

  /** Forgets a message that was taken. */
  remove({ message, lane }: Entry, takenAt: number): void {
    this.#entries.delete(message.seq);
    this.#characters -= message.body.length;
    lane.held--;
    if (Date.now() - takenAt < LATE_MS) lane.quickAt = Date.now();
    this.#giveBack(lane);
    this.#onRoom();
  }

  /** Makes a message that was taken ready again after the delay. */
  putBack(entry: Entry, delayMs: number): void {
    this.#giveBack(entry.lane);
    this.#onRoom();
    setTimeout(() => this.#makeReady(entry), delayMs).unref();
  }

  async #claimFor(lane: LaneState): Promise<void> {
    Object.assign(lane, { unread: false, isClaiming: true });
    const isFull = this.#ready >= READY_IN_ALL || this.#characters >= MEMORY_CHARACTERS;
    // After a failure, the next count of the table finds the lane again.
    await this.#claim({ lane: lane.name, most: isFull ? 1 : CLAIMED_AT_ONCE, mostBytes: CLAIMED_BYTES }).catch(
      () => {},
    );
    lane.isClaiming = false;
    this.#placed.push(lane);
    this.#onRoom();
  }

  #makeReady(entry: Entry): void {
    entry.lane.ready.push(entry);
    this.#ready++;
    this.#offer(entry.lane);
  }

  #offer(lane: LaneState): void {
    if (lane.isClaiming || (lane.ready.length === 0 && !lane.unread)) return;
    this.#scheduler.offer(lane);
    this.#onRoom();
  }

  #giveBack(lane: LaneState): void {
    this.#scheduler.giveBack(lane);
    // Publishers name the lanes, so none may stay behind.
    if (lane.held === 0 && !lane.unread && !lane.isClaiming && this.lanes.get(lane.name) === lane)
      this.lanes.delete(lane.name);
  }

  #lane(name: string): LaneState {
    let lane = this.lanes.get(name);
    if (!lane) {
      lane = { ...laneNamed(name), name, unread: false, ready: [], held: 0, isClaiming: false, quickAt: Date.now() };
      this.lanes.set(name, lane);
    }
    return lane;
  }
}
