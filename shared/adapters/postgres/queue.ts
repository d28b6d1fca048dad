import type { Places } from "../../helpers/scheduler/index.ts";
import { hashOfText } from "../../model/hash.ts";
import type { Lane, Leased, Outgoing, Queue } from "../../model/queue.ts";
import { NO_LANE, nameOf, nameOfFreeTrack } from "../queues/lanes.ts";
import type { Backlog } from "../queues/limited.ts";
import { Receivers } from "../queues/receivers.ts";
import { Backlogs } from "./backlogs.ts";
import { Batches } from "./batches.ts";
import type { Database } from "./database.ts";
import { type Entry, Hand } from "./hand.ts";
import { type Claim, MessageTable, type NewMessage } from "./messages.ts";
import type { Presence } from "./presence.ts";

/** Each message of a batch takes a lock, and the server has room for some thousands. */
const BATCH_MESSAGES = 256;
const BATCH_CHARACTERS = 4 * 2 ** 20;
/** What a lane's name may hold of a rule's or a publisher's. The name goes into an index and into announcements. */
const PLAIN_NAME = /^[ -~]{0,200}$/;

/** An acknowledgement and a claim are for the `hand` that the replica had when it asked. */
type Request =
  | { type: "send"; messages: Outgoing[] }
  | { type: "acknowledge"; hand: Hand; entry: Entry; takenAt: number }
  | { type: "claim"; hand: Hand; claim: Claim }
  | { type: "survey" };

/**
 * A queue that replicas share. Only the first message of a group is ever held, by one replica, under that replica's lease.
 * A sender that keeps up holds its own messages from the start, so most are written once, deleted once and never read.
 * What it leaves is announced, and goes to whichever replica's scheduler first gives that lane a turn.
 */
export class PostgresQueue implements Queue {
  readonly #table: MessageTable;
  readonly #presence: Presence;
  readonly #places: Places;
  readonly #receivers = new Receivers();
  /** One at a time, so that a survey can compare the table with the hand. */
  readonly #requests = new Batches<Request, void>({ shareOf, run: (requests) => this.#run(requests).then(() => []) });
  #hand: Hand;
  #backlogs = new Backlogs([]);
  #failure: unknown;

  constructor(db: Database, presence: Presence, name: string, places: Places) {
    this.#table = new MessageTable(db, name);
    this.#presence = presence;
    this.#places = places;
    this.#hand = this.#emptyHand();
    presence.once("beat", () => db.listen(name, (lane) => this.#hand.noteUnread(lane)));
    presence.on("lapse", () => {
      this.#hand = this.#emptyHand();
    });
    presence.on("beat", () => {
      this.#requests
        .add({ type: "survey" })
        .catch((error: unknown) => {
          this.#failure = error;
        })
        .finally(() => this.#receivers.wake());
    });
  }

  /** A part that fails takes the later ones with it, so no message is queued without the earlier ones of its group. */
  async send(messages: Outgoing[]): Promise<void> {
    const parts: Promise<void>[] = [];
    for (let from = 0; from < messages.length; from += BATCH_MESSAGES)
      parts.push(this.#requests.add({ type: "send", messages: messages.slice(from, from + BATCH_MESSAGES) }));
    await Promise.all(parts);
  }

  receive(max: number, signal: AbortSignal): Promise<Leased[]> {
    return this.#receivers.receive(() => this.#take(max), signal);
  }

  depth(): Promise<number> {
    return this.#table.depth();
  }

  backlog({ lane }: Outgoing): Backlog {
    return this.#backlogs.of(nameOf(plain(lane), 0));
  }

  #emptyHand(): Hand {
    const claim = (claim: Claim): Promise<void> => this.#requests.add({ type: "claim", hand, claim });
    const hand: Hand = new Hand(this.#places, claim, () => this.#receivers.wake());
    return hand;
  }

  #take(max: number): Leased[] {
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure;
    const leased: Leased[] = [];
    // Otherwise: (1) this process is stopped with messages ready; (2) its lease runs out, and another replica handles them
    // and the rest of their groups; (3) this process goes on, and handles them again, out of order.
    // Test: "a replica that was stopped for longer than its lease hands out nothing that it held".
    while (leased.length < max && this.#presence.isLeased) {
      const entry = this.#hand.take();
      if (!entry) break;
      leased.push(this.#lease(this.#hand, entry));
    }
    return leased;
  }

  #lease(hand: Hand, entry: Entry): Leased {
    const { seq, body, group, received } = entry.message;
    const takenAt = Date.now();
    let isAcknowledged = false;
    return {
      id: String(seq),
      body,
      group,
      received,
      acknowledge: async () => {
        isAcknowledged = true;
        await this.#requests.add({ type: "acknowledge", hand, entry, takenAt }).catch((error: unknown) => {
          // The message may or may not be gone. If it is still there, a survey frees it.
          hand.remove(entry, takenAt);
          throw error;
        });
      },
      release: async (delayMs) => {
        if (!isAcknowledged) hand.putBack(entry, delayMs);
      },
    };
  }

  async #run(all: Request[]): Promise<void> {
    if (all.some(({ type }) => type === "survey")) await this.#survey();
    const hand = this.#hand;
    const requests = all.filter((request) => !("hand" in request) || request.hand === hand);
    const acknowledgements = requests.filter((request) => request.type === "acknowledge");
    const claims = requests.flatMap((request) => (request.type === "claim" ? [request.claim] : []));
    const sent = this.#rowsOf(requests.flatMap((request) => (request.type === "send" ? request.messages : [])));
    if (acknowledgements.length + claims.length + sent.length === 0) return;

    const acknowledged = acknowledgements.map(({ entry }) => entry.message);
    const { held, unread, added } = await this.#table.exchange(this.#presence.id, { acknowledged, sent, claims });
    for (const { lane } of added) this.#backlogs.change(lane, 1);
    for (const { lane } of acknowledged) this.#backlogs.change(lane, -1);
    for (const message of held) hand.add(message);
    for (const lane of unread) hand.noteUnread(lane);
    for (const { entry, takenAt } of acknowledgements) hand.remove(entry, takenAt);
  }

  #rowsOf(messages: Outgoing[]): NewMessage[] {
    const hasRoom = this.#hand.room();
    return messages.map(({ group, body, droppable = false, lane: given }) => {
      const lane = plain(given);
      const name = droppable ? nameOfFreeTrack(lane, this.#hand.lanes) : nameOf(lane, 0);
      const keeps = this.#presence.isLeased && hasRoom(name, body);
      return { lane: name, group, body, isRetry: lane.isRetry, droppable, keeps };
    });
  }

  /**
   * Finds what no announcement has brought, and frees what is held in vain: by a dead replica, or by this one after a
   * statement whose answer was lost.
   */
  async #survey(): Promise<void> {
    const [hand, { id, living }] = [this.#hand, this.#presence];
    let counts = await this.#table.counts();
    const suspects = new Set(counts.flatMap(([, holder]) => (holder && !living.includes(holder) ? [holder] : [])));
    const own = counts.reduce((sum, [, holder, count]) => sum + (holder === id ? count : 0), 0);
    const known = hand.seqs;
    if (suspects.size > 0 || own !== known.length) {
      await this.#table.free([...suspects], id, known);
      counts = await this.#table.counts();
    }
    this.#backlogs = new Backlogs(counts);
    for (const [lane, holder] of counts) if (holder === 0) hand.noteUnread(lane);
  }
}

function shareOf(request: Request): number {
  if (request.type !== "send") return 1 / BATCH_MESSAGES;
  return request.messages.reduce((sum, { body }) => sum + 1 / BATCH_MESSAGES + body.length / BATCH_CHARACTERS, 0);
}

function plain({ rule, peer, isRetry }: Lane = NO_LANE): Lane {
  const shortened = (name: string): string => (PLAIN_NAME.test(name) ? name : hashOfText(name));
  return { rule: shortened(rule), peer: shortened(peer), isRetry };
}
