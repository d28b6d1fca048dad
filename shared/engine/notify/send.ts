// Sends one Notification's notices. It is a task of `sweep`, so a receiver that is slow holds no worker of `deliver`.

import { forEach } from "../../helpers/concurrency.ts";
import type { Context } from "../context.ts";
import { isDryRun } from "../deliver/dry-run.ts";
import { pauseOfRule } from "../deliver/parking.ts";
import { askForReport } from "../management/report.ts";
import { backOff } from "../settings.ts";
import type { Receiver } from "../store/outbox.ts";
import type { Task } from "../store/records.ts";
import type { Stored } from "../store/table.ts";
import { KEYS, PARTITIONS } from "../store/tables.ts";
import { afterStop } from "../sweep/progress.ts";
import { endTurn, takeTurn } from "../sweep/tasks.ts";
import { notificationOf } from "./hearing.ts";
import { receiverTrouble, unsentRows, WAKE_LASTS_MS, wakeSender } from "./outbox.ts";
import { Round } from "./round.ts";

/** Keeps other processes from sending the same. One that dies holds them up for no longer. */
const TURN_MS = 5000;
const FIRST_PAUSE_MS = 500;

/** Gives the time at which to go on, if there is one. */
export async function runSender(ctx: Context, { rule, since }: Task & { rule: string }): Promise<number | undefined> {
  const begun = ctx.now();
  // Later notices may share this wake-up, and the index of tags may not have the newest outbox yet.
  const looks = [since + WAKE_LASTS_MS, since + WAKE_LASTS_MS + 2 * ctx.settings.cacheMs];
  return (await sendNotices(ctx, rule)) ?? looks.find((time) => time > begun);
}

async function sendNotices(ctx: Context, key: string): Promise<number | undefined> {
  const catalog = await ctx.catalogs.current();
  const notification = notificationOf(catalog, key);
  if (!notification) return forget(ctx, key);
  const trouble = await receiverTrouble(ctx, key);
  if (trouble && trouble.retryAt > ctx.now()) return trouble.retryAt;
  const rows = await unsentRows(ctx, key);
  if (rows.length === 0) return void (trouble && (await noteTrouble(ctx, key, undefined)));
  if (isDryRun(ctx, catalog.revision) || (await pauseOfRule(ctx, key))) return ctx.now() + ctx.settings.retryMaxMs;

  const turn = await takeTurn(ctx, `notify/${key}`, TURN_MS);
  if (turn !== undefined) return turn;
  const round = new Round(ctx, notification);
  const goOnAt = await round.run(catalog, rows);
  await endTurn(afterStop(ctx), `notify/${key}`);
  ctx.signal.throwIfAborted();
  if (!round.failure) {
    if (round.wasAnswered) await noteTrouble(ctx, key, undefined);
    return goOnAt;
  }
  const now = ctx.now();
  const since = trouble && !round.wasAnswered ? trouble.since : now;
  const { reason, notBefore = 0 } = round.failure;
  const retryAt = Math.max(backOff(now, since, FIRST_PAUSE_MS, ctx.settings.retryMaxMs), notBefore);
  await noteTrouble(ctx, key, { reason, since, retryAt });
  return retryAt;
}

async function noteTrouble(ctx: Context, notification: string, trouble: Receiver["trouble"]): Promise<void> {
  const before = await ctx.tables.receivers.get(KEYS.receiver(notification));
  if (before && !before.value.trouble && !trouble) return;
  // A trouble is due, so that it ends. Otherwise: (1) this worker's try fails, and it stalls; (2) another worker sends all
  // and ends the task; (3) this worker stores the trouble, and nothing is ever tried again.
  await ctx.tables.receivers.set(
    { notification, trouble },
    { dueAt: trouble && trouble.retryAt + ctx.settings.verifyMs },
  );
  if (trouble?.reason.message === before?.value.trouble?.reason.message) return;
  if (trouble) ctx.log.warn({ rule: notification, reason: trouble.reason }, "notifications waiting");
  await askForReport(ctx, notification);
}

/** Ends the pause before the next try, whoever has asked for it. False if the receiver has no trouble. */
export async function retryReceiver(ctx: Context, notification: string): Promise<boolean> {
  const trouble = await receiverTrouble(ctx, notification);
  if (!trouble) return false;
  await noteTrouble(ctx, notification, { ...trouble, retryAt: ctx.now() });
  await wakeSender(ctx, notification);
  return true;
}

/** For a receiver's row that is due. */
export async function lookAtReceiver(ctx: Context, stored: Stored<Receiver>): Promise<void> {
  await wakeSender(ctx, stored.value.notification);
  await ctx.tables.receivers.reschedule(stored, { dueAt: ctx.now() + ctx.settings.verifyMs });
}

/** Removes the rows of a Notification that has left the catalog. */
async function forget(ctx: Context, notification: string): Promise<undefined> {
  await forEach(ctx.tables.outboxes.list(PARTITIONS.outboxes(notification)), async (row) => {
    // The catalog is read after the row, which a Notification that is newer than this worker's catalog may have written.
    if (!(await ctx.catalogs.reload())?.bindings.has(notification)) await ctx.tables.outboxes.remove(row);
  });
  if (!(await ctx.catalogs.reload())?.bindings.has(notification))
    await ctx.tables.receivers.remove(KEYS.receiver(notification));
  else await wakeSender(ctx, notification);
  return undefined;
}
