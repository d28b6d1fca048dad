import { hashOf } from "../../model/hash.ts";
import type { Context } from "../context.ts";
import type { DeadLetter, DeliveryRef, DroppedLetter, Input, Instance } from "./records.ts";
import { instanceId, KEYS } from "./tables.ts";

/** Each failed message has a letter of its own, while the watch events about one resource share one. */
export function instanceLetterId({ id, identity, input }: Instance): string {
  return hashOf([id, identity.ordered ? input?.order.hash : ""]).slice(0, 12);
}

export function turnedAwayLetterId(rule: string, { order }: Input): string {
  return hashOf([rule, "turned away", order.hash]).slice(0, 12);
}

/** Starts the ids of one Notification's letters, so that they are found without reading all others. */
export function noticeLetterPrefix(notification: string): string {
  return hashOf(notification).slice(0, 3);
}

export function deliveryLetterId({ instance, cluster }: DeliveryRef): string {
  return hashOf([instance, "to", cluster]).slice(0, 12);
}

/** Call it before the failure is stored in its instance or delivery. A failure whose letter was dropped gets no other. */
export async function postLetter(ctx: Context, letter: DeadLetter): Promise<void> {
  const dropped = await ctx.tables.dropped.get(KEYS.dropped(letter.id));
  if (dropped && (await isSameFailure(ctx, dropped.value, letter))) return;
  if (dropped) await ctx.tables.dropped.remove(dropped);
  await ctx.tables.letters.set(letter, { expiresAt: ctx.now() + ctx.settings.letterMs });
  const { id, step, reason } = letter;
  ctx.metrics.count("dead_letters", { step });
  const about = "rule" in letter ? { rule: letter.rule, subject: subjectOfLetter(letter) } : {};
  ctx.log.error({ letter: id, ...about, reason }, `${step} failed`);
}

function subjectOfLetter(letter: Extract<DeadLetter, { rule: string }>): string {
  if (letter.step === "notify") return letter.notice.subject;
  return letter.step === "deliver" ? letter.subject : letter.identity.subject;
}

/** Whether the stored instance or delivery has yet to get past the failure that the letter tells of. */
export async function isStanding({ tables }: Context, letter: DeadLetter): Promise<boolean> {
  if (letter.step === "deliver") return (await tables.deliveries.get(KEYS.delivery(letter)))?.value.hasLetter === true;
  if (letter.step !== "evaluate") return false;
  const stored = await tables.instances.get(KEYS.instance(letter.rule, instanceId(letter.rule, letter.identity)));
  return stored?.value.status === "failed" && instanceLetterId(stored.value) === letter.id;
}

/** Any edit that a failed render has read makes it fail once more. That is no news, while another event's failure is. */
async function isSameFailure(ctx: Context, dropped: DroppedLetter, letter: DeadLetter): Promise<boolean> {
  const isSameContent =
    letter.step !== "deliver" || letter.eventId === dropped.eventId || letter.generation === dropped.generation;
  return isSameContent && letter.reason.message === dropped.message && isStanding(ctx, letter);
}
