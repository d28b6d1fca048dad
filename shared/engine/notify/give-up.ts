// Notices that become dead letters, and come back from there.

import { hashOf } from "../../model/hash.ts";
import type { Notification } from "../../model/notification.ts";
import type { Reason } from "../../model/problem.ts";
import type { Context } from "../context.ts";
import { TRIED_MS, triedInVain } from "../deliver/patience.ts";
import { askForReport } from "../management/report.ts";
import { noticeLetterPrefix, postLetter } from "../store/letters.ts";
import type { Outbox } from "../store/outbox.ts";
import type { DeadLetter } from "../store/records.ts";
import type { Stored } from "../store/table.ts";
import { KEYS } from "../store/tables.ts";
import { notificationOf } from "./hearing.ts";
import { changeOutbox, indexOf, overflowOf, receiverTrouble, unsentBeside, wakeSender } from "./outbox.ts";

const CROWDED_OUT = { code: "CrowdedOut", message: "too many newer notices about the same subject wait behind it" };

/** The letters come first, so a crash loses no notice. */
export async function giveUp(
  ctx: Context,
  { key: rule, target }: Notification,
  outbox: Outbox,
  entries: Outbox["unsent"],
  reason: Reason,
): Promise<void> {
  for (const { notice } of entries) {
    const letter = {
      id: noticeLetterPrefix(rule) + hashOf(notice.id).slice(0, 12),
      at: ctx.now(),
      reason,
      rule,
      target,
      notice,
    };
    await postLetter(ctx, { ...letter, step: "notify", topic: outbox.topic });
  }
  const ids = new Set(entries.map(({ notice }) => notice.id));
  const last = entries.at(-1)?.notice;
  await changeOutbox(ctx, outbox, (row) => ({
    ...row,
    sent: last ? { id: last.id, type: last.type, isGivenUp: true } : row.sent,
    unsent: unsentBeside(row, ids),
  }));
  await askForReport(ctx, rule);
}

/** For a row that is due: gives up what has been tried for a day or has no room, and makes up for a lost wake-up. */
export async function tendOutbox(ctx: Context, stored: Stored<Outbox>): Promise<void> {
  const outbox = stored.value;
  const notification = notificationOf(await ctx.catalogs.current(), outbox.notification);
  const trouble = await receiverTrouble(ctx, outbox.notification);
  // A pause does not count, and nor does a time in which fairlead itself was down.
  const failingSince = Math.min(outbox.failingSince ?? Infinity, trouble?.since ?? Infinity);
  const lastTry = Math.min(trouble?.retryAt ?? 0, ctx.now());
  const spent = outbox.unsent.filter(({ since }) => Math.max(since, failingSince) + TRIED_MS <= lastTry);
  await wakeSender(ctx, outbox.notification);
  if (notification && trouble && spent.length > 0)
    return giveUp(ctx, notification, outbox, spent, triedInVain(trouble.reason));
  const overflow = overflowOf(outbox);
  if (notification && overflow.length > 0) return giveUp(ctx, notification, outbox, overflow, CROWDED_OUT);
  await ctx.tables.outboxes.reschedule(stored, indexOf(ctx, outbox));
}

/** Puts the notice back in its place, with its id and its sequence, for another day of tries. */
export async function sendAgain(ctx: Context, letter: DeadLetter & { step: "notify" }): Promise<void> {
  const { rule: notification, topic, notice } = letter;
  const blank: Outbox = {
    notification,
    topic,
    last: { type: "mended", version: "" },
    sequence: notice.sequence,
    unsent: [],
  };
  await ctx.tables.outboxes.update(KEYS.outbox(blank), (outbox = blank) => {
    const others = unsentBeside(outbox, new Set([notice.id]));
    const unsent = [...others, { notice, since: ctx.now() }].sort((a, b) => a.notice.sequence - b.notice.sequence);
    const next = { ...outbox, unsent };
    return [next, indexOf(ctx, next)];
  });
  await wakeSender(ctx, notification);
  await askForReport(ctx, notification);
}
