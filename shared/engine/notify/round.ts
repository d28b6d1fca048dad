// One round of sending to one receiver.

import { forEach } from "../../helpers/concurrency.ts";
import { Halt } from "../../model/halt.ts";
import type { Compose, Notice, Notification } from "../../model/notification.ts";
import type { Reason } from "../../model/problem.ts";
import type { Key } from "../../model/store.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Context } from "../context.ts";
import { convergeRemote } from "../deliver/converge.ts";
import { remoteDestination } from "../deliver/inventory.ts";
import { RecordingReader } from "../reader/index.ts";
import type { Outbox } from "../store/outbox.ts";
import type { Stored } from "../store/table.ts";
import { afterStop, limitOf } from "../sweep/progress.ts";
import { giveUp } from "./give-up.ts";
import { changeOutbox, indexOf, unsentBeside } from "./outbox.ts";

/** Messages under way to one receiver. */
const AT_ONCE = 4;
/** A round begins no message after this long. */
const ROUND_MS = 2000;
/** So many instances are summed up in one message. */
const MOST_SUMMED = 1000;

/** So many outboxes that have been emptied are written together. A crash has their last notices sent again. */
const MOST_UNRECORDED = 64;

/** Sends until the receiver fails, or the round's time is up. */
export class Round {
  failure: { reason: Reason; notBefore?: number | undefined } | undefined;
  /** The receiver has taken a message, or has refused one for good. */
  wasAnswered = false;
  readonly #ctx: Context;
  readonly #notification: Notification;
  readonly #until: number;
  /** The outboxes whose last notice the receiver has taken, as they were read. */
  readonly #unrecorded: Stored<Outbox>[] = [];

  constructor(ctx: Context, notification: Notification) {
    this.#ctx = ctx;
    this.#notification = notification;
    this.#until = ctx.now() + ROUND_MS;
  }

  /** Gives the time at which to go on, unless all these rows are dealt with. */
  async run({ revision }: Catalog, rows: Key[]): Promise<number | undefined> {
    const ctx = this.#ctx;
    const { key, batching, open } = this.#notification;
    const options = { revision, rule: key, guard: await ctx.controls.guard(), memo: {}, secret: false };
    const read = new RecordingReader(ctx, options);
    const compose = await read.attempt(() => open(read, ctx.settings));
    if (compose instanceof Halt) {
      this.failure = { reason: compose.reason };
      return undefined;
    }
    return batching === "none" ? this.#sendEach(compose, rows) : this.#sendSummary(compose, rows, batching.gatherMs);
  }

  get #isOver(): boolean {
    return this.failure !== undefined || this.#ctx.signal.aborted || this.#ctx.now() >= this.#until;
  }

  async #sendEach(compose: Compose, rows: Key[]): Promise<number | undefined> {
    const waiting = rows.values();
    const work = async (): Promise<void> => {
      for (const key of waiting) {
        const stored = await this.#ctx.tables.outboxes.get(key);
        if (stored) await this.#sendAllOf(compose, stored);
        if (this.#isOver) break;
        if (this.#unrecorded.length >= MOST_UNRECORDED) await this.#recordEmptied();
      }
      await this.#recordEmptied();
    };
    await forEach(Array.from({ length: AT_ONCE }), work);
    return this.#isOver ? this.#ctx.now() : undefined;
  }

  async #sendAllOf(compose: Compose, stored: Stored<Outbox>): Promise<void> {
    const { unsent } = stored.value;
    for (const entry of unsent) {
      const isTaken = await this.#send(compose, [entry.notice], [stored.value]);
      if (isTaken && unsent.length === 1) this.#unrecorded.push(stored);
      else if (isTaken) await recordSent(afterStop(this.#ctx), stored.value, [entry]);
      if (this.#isOver) return;
    }
  }

  /** Few rows have changed since they were read, so none is read again unless its write fails. */
  async #recordEmptied(): Promise<void> {
    const ctx = afterStop(this.#ctx);
    const record = async (stored: Stored<Outbox>): Promise<void> => {
      const next = afterSending(stored.value, stored.value.unsent);
      if (!(await ctx.tables.outboxes.swap(stored, next, indexOf(ctx, next))))
        await recordSent(ctx, stored.value, stored.value.unsent);
    };
    await forEach(this.#unrecorded.splice(0), record, MOST_UNRECORDED);
  }

  async #sendSummary(compose: Compose, rows: Key[], gatherMs: number): Promise<number | undefined> {
    const ctx = this.#ctx;
    const outboxes: Outbox[] = [];
    await forEach(rows.slice(0, MOST_SUMMED), async (key) => {
      const outbox = (await ctx.tables.outboxes.get(key))?.value;
      if (outbox?.unsent.length) outboxes.push(outbox);
    });
    const notices = outboxes.flatMap(({ unsent }) => unsent.map(({ notice }) => notice));
    const [first, ...others] = notices.sort((a, b) => a.sequence - b.sequence);
    if (!first) return undefined;
    // The second condition is for a notice from a worker whose clock is ahead.
    if (first.at + gatherMs > ctx.now() && first.at <= ctx.now()) return first.at + gatherMs;
    if (await this.#send(compose, [first, ...others], outboxes))
      await forEach(outboxes, (outbox) => recordSent(afterStop(ctx), outbox, outbox.unsent));
    return rows.length > MOST_SUMMED ? ctx.now() + gatherMs : undefined;
  }

  /** Sends one message, and says whether the receiver took it. Any other answer is recorded in the rows of its notices. */
  async #send(compose: Compose, notices: [Notice, ...Notice[]], outboxes: Outbox[]): Promise<boolean> {
    const { key, target } = this.#notification;
    const effect = compose(notices);
    const { status, reason, notBefore } = await convergeRemote(this.#ctx, remoteDestination(this.#ctx, effect.type), {
      owner: { installation: this.#ctx.settings.installation, rule: key, instance: notices[0].id },
      target,
      effect,
      inventory: [],
      done: [],
      limit: limitOf(this.#ctx),
      now: this.#ctx.now(),
      verify: false,
      dryRun: false,
      leave: false,
      secret: true,
      isCurrent: async () => true,
    });
    const ctx = afterStop(this.#ctx);
    ctx.metrics.count("notifications", { rule: key, result: status === "done" ? "sent" : status });
    if (status !== "waiting") this.wasAnswered = true;
    if (status === "done" || !reason) return true;
    if (status === "failed") {
      const ids = new Set(notices.map(({ id }) => id));
      const isSent = ({ notice }: Outbox["unsent"][number]): boolean => ids.has(notice.id);
      await forEach(outboxes, (outbox) =>
        giveUp(ctx, this.#notification, outbox, outbox.unsent.filter(isSent), reason),
      );
    } else {
      this.failure = { reason, notBefore: Math.max(notBefore ?? 0, this.failure?.notBefore ?? 0) };
      // The write puts the row at the end of the line, so a notice that the receiver chokes on holds up no other.
      const failing = (row: Outbox): Outbox => ({ ...row, failingSince: row.failingSince ?? ctx.now() });
      if (outboxes.length === 1) await changeOutbox(ctx, outboxes[0] as Outbox, failing);
    }
    return false;
  }
}

function recordSent(ctx: Context, outbox: Outbox, sent: Outbox["unsent"]): Promise<void> {
  return changeOutbox(ctx, outbox, (row) => afterSending(row, sent));
}

function afterSending(outbox: Outbox, sent: Outbox["unsent"]): Outbox {
  const ids = new Set(sent.map(({ notice }) => notice.id));
  const taken = outbox.unsent.findLast(({ notice }) => ids.has(notice.id))?.notice;
  return {
    ...outbox,
    unsent: unsentBeside(outbox, ids),
    sent: taken ? { id: taken.id, type: taken.type } : outbox.sent,
    failingSince: undefined,
  };
}
