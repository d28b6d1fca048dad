import { type Places, Scheduler } from "../../helpers/scheduler/index.ts";
import { stampOf } from "../../helpers/stamp.ts";
import type { Lane, Leased, Outgoing, Queue } from "../../model/queue.ts";
import { LATE_MS, laneNamed, NO_LANE, nameOf, nameOfFreeTrack, type Track } from "../queues/lanes.ts";
import type { Backlog } from "../queues/limited.ts";
import { Receivers } from "../queues/receivers.ts";
import type { Database, Statement } from "./database.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS messages (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT NOT NULL, lane TEXT NOT NULL, grp TEXT NOT NULL,
    sent_at INTEGER NOT NULL, body BLOB NOT NULL);
  CREATE INDEX IF NOT EXISTS messages_lane ON messages (queue, lane, seq);`;

/** Beyond these, a lane's messages wait in the table alone. */
const MEMORY_PER_LANE = 512;
const MEMORY_CHARACTERS = 8 * 2 ** 20;
const MOST_KNOWN_WAITING = 10_000;
/** Asking costs the same for one small row as for many. */
const ROWS_AT_ONCE = 32;

type Columns = [seq: number, group: string, sentAt: number, body: ArrayBuffer];

interface Entry {
  lane: LaneState;
  seq: number;
  group: string;
  sentAt: number;
  /** An absent body is read from the table when the message's turn comes. */
  body: string | undefined;
  stored: boolean;
}

interface LaneState extends Lane, Track {
  /** As the table has it. */
  name: string;
  /** Every message up to here is leased, or waits in `#busy` or `ready`. */
  cursor: number;
  /** Sends that will put messages after the cursor. */
  spilling: number;
  /** The unacknowledged messages, and those of them that are before the cursor. */
  depth: number;
  inMemory: number;
  ready: Entry[];
}

/** The queues of a database share one table, and so its numbers. */
const lastSeqs = new WeakMap<Database, { seq: number }>();

/**
 * A durable queue for one process. The leases on messages are kept in memory only, so a restart hands out everything
 * that was not acknowledged at once. A `Scheduler` gives the lanes their turns.
 *
 * While a lane keeps up, a message is handed out before its commit has ended. Whatever its handler writes goes into the
 * same commit or a later one, so nothing can outlast a message that a crash has lost.
 */
export class SqliteQueue implements Queue {
  readonly #db: Database;
  readonly #name: string;
  readonly #scheduler: Scheduler<LaneState>;
  readonly #sql: Record<"insert" | "next" | "body" | "delete", Statement>;
  readonly #last: { seq: number };
  readonly #lanes = new Map<string, LaneState>();
  readonly #depthOfRule = new Map<string, number>();
  /**
   * The groups with messages after a cursor. Their further messages join that lane, whichever they name. Otherwise: (1) a
   * Create waits in the table, behind a flood; (2) the Delete matches another source, and its lane is empty; (3) the Delete
   * is handled first. Test: "a group keeps its order across lanes, also after a restart".
   */
  readonly #spilledGroups = new Map<string, { lane: LaneState; count: number }>();
  /** The groups that have a message out or ready, each with the messages that wait behind it. */
  readonly #busy = new Map<string, Entry[]>();
  /** The droppable messages, such as reconcile requests, that have not been handed out, by `waitingKey`. */
  readonly #waiting = new Map<string, { written: Promise<void> | undefined; expendable: boolean }>();
  readonly #receivers = new Receivers();
  #sentAt = 0;
  #depth = 0;
  #charactersInMemory = 0;

  constructor(db: Database, name: string, places: Places) {
    db.define(SCHEMA);
    this.#db = db;
    this.#name = name;
    this.#scheduler = new Scheduler(places, () => this.#receivers.wake());
    this.#sql = {
      insert: db.prepare("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?)"),
      next: db.prepare(
        "SELECT seq, grp, sent_at, body FROM messages WHERE queue = ? AND lane = ? AND seq > ? ORDER BY seq LIMIT ?",
      ),
      body: db.prepare("SELECT body FROM messages WHERE seq = ?"),
      delete: db.prepare("DELETE FROM messages WHERE seq = ?"),
    };
    const [seq = 0] = db.prepare("SELECT seq FROM sqlite_sequence WHERE name = 'messages'").get<[number]>() ?? [];
    this.#last = lastSeqs.get(db) ?? { seq };
    lastSeqs.set(db, this.#last);
    const groups = db.prepare("SELECT lane, grp, max(sent_at), count(*) FROM messages WHERE queue = ? GROUP BY 1, 2");
    for (const [laneName, group, sentAt, count] of groups.all<[string, string, number, number]>(name)) {
      const lane = this.#lane(laneName);
      lane.unread = true;
      this.#count(lane, count);
      this.#countSpilled({ lane, group }, count);
      this.#sentAt = Math.max(this.#sentAt, sentAt);
      this.#scheduler.offer(lane);
    }
  }

  async send(messages: Outgoing[]): Promise<void> {
    this.#sentAt = Math.max(this.#sentAt, Date.now());
    const rows: (Entry & { body: string })[] = [];
    const spilled: Entry[] = [];
    const durable = new Set<Promise<void> | undefined>();
    const droppables = new Map<string, boolean>();
    for (const message of messages) {
      const { group, body, droppable, expendable = false } = message;
      const key = waitingKey(message.lane ?? NO_LANE, body);
      const waiting = droppable ? this.#waiting.get(key) : undefined;
      if (waiting && (expendable || !waiting.expendable)) {
        durable.add(waiting.written);
        continue;
      }
      const lane = this.#lane(this.#laneNameOf(message));
      // A backlog gains by fuller commits, but a quiet rule must not wait for them.
      if (!this.#depthOfRule.has(lane.rule)) this.#db.hurry();
      const room = lane.inMemory < MEMORY_PER_LANE && this.#charactersInMemory + body.length <= MEMORY_CHARACTERS;
      const kept = room && !lane.unread && lane.spilling === 0;
      const entry = { lane, seq: ++this.#last.seq, group, sentAt: this.#sentAt, body, stored: !(kept && expendable) };
      this.#count(lane, 1);
      if (entry.stored) rows.push(entry);
      if (kept) {
        this.#admit(entry);
      } else {
        lane.spilling++;
        spilled.push(entry);
        if (!droppable) this.#countSpilled(entry, 1);
      }
      if (droppable && this.#waiting.size < MOST_KNOWN_WAITING) droppables.set(key, expendable);
    }
    const written = rows.length > 0 ? this.#write(rows, spilled, [...droppables.keys()]) : undefined;
    for (const [key, expendable] of droppables) this.#waiting.set(key, { written, expendable });
    if (spilled.length < messages.length) this.#receivers.wake();
    await (durable.size > 0 ? Promise.all([written, ...durable]) : written);
  }

  async #write(rows: (Entry & { body: string })[], spilled: Entry[], droppables: string[]): Promise<void> {
    try {
      await this.#db.write(() => {
        for (const { lane, seq, group, sentAt, body } of rows) {
          this.#sql.insert.run(seq, this.#name, lane.name, group, sentAt, Buffer.from(body));
        }
      });
      for (const { lane } of spilled) {
        lane.unread = true;
        this.#scheduler.offer(lane);
      }
    } catch (error) {
      for (const entry of spilled) {
        this.#count(entry.lane, -1);
        this.#countSpilled(entry, -1);
      }
      for (const key of droppables) this.#waiting.delete(key);
      throw error;
    } finally {
      for (const { lane } of spilled) lane.spilling--;
      if (spilled.length > 0) this.#receivers.wake();
    }
  }

  receive(max: number, signal: AbortSignal): Promise<Leased[]> {
    return this.#receivers.receive(() => this.#take(max), signal);
  }

  async depth(): Promise<number> {
    return this.#depth;
  }

  backlog(message: Outgoing): Backlog {
    const lane = this.#lanes.get(this.#laneNameOf(message));
    const { rule } = lane ?? message.lane ?? NO_LANE;
    return { inLane: lane?.depth ?? 0, ofRule: this.#depthOfRule.get(rule) ?? 0, inAll: this.#depth };
  }

  #laneNameOf({ lane = NO_LANE, group, droppable }: Outgoing): string {
    if (droppable) return nameOfFreeTrack(lane, this.#lanes);
    return this.#spilledGroups.get(group)?.lane.name ?? nameOf(lane, 0);
  }

  #count(lane: LaneState, change: number): void {
    this.#depth += change;
    lane.depth += change;
    const ofRule = (this.#depthOfRule.get(lane.rule) ?? 0) + change;
    // Publishers name the lanes, so none may stay behind.
    if (lane.depth === 0) {
      this.#lanes.delete(lane.name);
      // The scheduler may still give this lane a turn, in which it must not read the rows of a new lane of its name.
      lane.unread = false;
    }
    if (ofRule === 0) this.#depthOfRule.delete(lane.rule);
    else this.#depthOfRule.set(lane.rule, ofRule);
  }

  #countSpilled({ lane, group }: Pick<Entry, "lane" | "group">, change: number): void {
    const count = (this.#spilledGroups.get(group)?.count ?? 0) + change;
    if (count > 0) this.#spilledGroups.set(group, { lane, count });
    else this.#spilledGroups.delete(group);
  }

  #admit(entry: Entry): void {
    const { lane, group } = entry;
    lane.cursor = entry.seq;
    lane.inMemory++;
    this.#charactersInMemory += entry.body?.length ?? 0;
    if (this.#busy.get(group)?.push(entry)) return;
    this.#busy.set(group, []);
    this.#makeReady(entry);
  }

  #makeReady(entry: Entry): void {
    entry.lane.ready.push(entry);
    this.#scheduler.offer(entry.lane);
  }

  #take(max: number): Leased[] {
    const leased: Leased[] = [];
    while (leased.length < max) {
      const lane = this.#scheduler.take();
      if (!lane) break;
      try {
        const next = this.#leaseNext(lane);
        if (next) leased.push(next);
        else this.#scheduler.giveBack(lane);
      } catch (error) {
        this.#scheduler.giveBack(lane);
        // What is leased already must reach its handler. The next call meets the fault again.
        if (leased.length === 0) throw error;
        break;
      } finally {
        if (lane.ready.length > 0 || lane.unread) this.#scheduler.offer(lane);
      }
    }
    return leased;
  }

  /** Undefined when all of the lane's messages wait for others of their groups. */
  #leaseNext(lane: LaneState): Leased | undefined {
    while (lane.unread && lane.ready.length === 0) {
      const wanted = this.#charactersInMemory < MEMORY_CHARACTERS ? ROWS_AT_ONCE : 1;
      const rows = this.#sql.next.all<Columns>(this.#name, lane.name, lane.cursor, wanted);
      lane.unread = rows.length === wanted;
      for (const [seq, group, sentAt, bytes] of rows) {
        const body = this.#busy.has(group) ? undefined : Buffer.from(bytes).toString();
        this.#countSpilled({ lane, group }, -1);
        this.#admit({ lane, seq, group, sentAt, body, stored: true });
      }
    }
    const [entry] = lane.ready;
    if (!entry) return undefined;
    const leased = this.#lease(entry);
    lane.ready.shift();
    return leased;
  }

  #lease(entry: Entry): Leased {
    const { lane, seq, group, sentAt } = entry;
    const body = entry.body ?? Buffer.from(this.#sql.body.get<[ArrayBuffer]>(seq)?.[0] as ArrayBuffer).toString();
    if (this.#waiting.size > 0) this.#waiting.delete(waitingKey(lane, body));
    const leasedAt = Date.now();
    return {
      id: String(seq),
      body,
      group,
      received: stampOf(sentAt, seq),
      acknowledge: async () => {
        if (entry.stored) await this.#db.write(() => this.#sql.delete.run(seq));
        const next = this.#busy.get(group)?.shift();
        if (next) this.#makeReady(next);
        else this.#busy.delete(group);
        this.#charactersInMemory -= entry.body?.length ?? 0;
        lane.inMemory--;
        if (Date.now() - leasedAt < LATE_MS) lane.quickAt = Date.now();
        this.#scheduler.giveBack(lane);
        this.#count(lane, -1);
        this.#receivers.wake();
      },
      release: async (delayMs) => {
        this.#scheduler.giveBack(lane);
        this.#receivers.wake();
        setTimeout(() => {
          this.#makeReady(entry);
          this.#receivers.wake();
        }, delayMs).unref();
      },
    };
  }

  #lane(name: string): LaneState {
    let lane = this.#lanes.get(name);
    if (!lane) {
      const empty = { cursor: 0, unread: false, spilling: 0, depth: 0, inMemory: 0, ready: [] };
      lane = { ...laneNamed(name), ...empty, name, quickAt: Date.now() };
      this.#lanes.set(name, lane);
    }
    return lane;
  }
}

/** A request for new work is not dropped in favour of a retry, which would get its turn later. */
function waitingKey({ isRetry }: Lane, body: string): string {
  return isRetry ? `retry ${body}` : body;
}
