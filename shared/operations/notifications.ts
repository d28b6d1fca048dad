// What `status`, `explain` and the console say of Notifications.

import type { Catalog } from "../engine/catalog/catalog.ts";
import type { Context } from "../engine/context.ts";
import { hearersOf, hearsOfRule, instanceTopic, notificationOf } from "../engine/notify/hearing.ts";
import { unsentRows } from "../engine/notify/send.ts";
import type { Instance } from "../engine/store/records.ts";
import { KEYS } from "../engine/store/tables.ts";
import { counted } from "../model/counted.ts";
import type { Notification } from "../model/notification.ts";
import type { RuleStatus, Trouble } from "../model/status.ts";

const MOST_RULES = 20;

export async function receiverStatus(
  ctx: Context,
  { key, target }: Notification,
): Promise<{ hasAnswered: boolean; trouble: Trouble | undefined }> {
  const receiver = (await ctx.tables.receivers.get(KEYS.receiver(key)))?.value;
  const reason = receiver?.trouble?.reason;
  return {
    hasAnswered: receiver !== undefined,
    trouble: reason && { subject: "", cluster: target, status: "waiting", reason },
  };
}

/** For a Notification, each instance, cluster or approval of which something is unsent counts as a delivery. */
export async function unsentCounts(ctx: Context, catalog: Catalog, key: string): Promise<Partial<RuleStatus>> {
  const notification = notificationOf(catalog, key);
  if (!notification) return {};
  const { trouble } = await receiverStatus(ctx, notification);
  const { length } = await unsentRows(ctx, key);
  return {
    deliveries: length > 0 ? { [trouble ? "waiting" : "pending"]: length } : {},
    troubles: trouble ? [trouble] : [],
  };
}

/** Sentences about a Notification, and none about any other rule. */
export async function describeNotification(ctx: Context, catalog: Catalog, key: string): Promise<string[]> {
  const notification = notificationOf(catalog, key);
  if (!notification) return [];
  const heard = [...catalog.bindings.values()]
    .filter(({ rule }) => rule.roles.length > 0 && hearsOfRule(catalog, notification, rule.key))
    .map(({ rule }) => rule.key);
  const rules = heard.length > MOST_RULES ? `${heard.length} rules` : heard.join(", ") || "no rule";
  const { trouble } = await receiverStatus(ctx, notification);
  const { length } = await unsentRows(ctx, key);
  return [
    `${key} hears of ${rules}, and tells ${notification.target} of ${[...notification.types].join(", ")}.`,
    ...(length > 0 ? [`It has notices about ${counted(length, "subject")} to send.`] : []),
    ...(trouble ? [`Its notices wait: ${trouble.reason.message}.`] : []),
  ];
}

/** What each Notification has last made of an instance. */
export async function describeNotices(ctx: Context, catalog: Catalog, instance: Instance): Promise<string[]> {
  const lines: string[] = [];
  for (const notification of hearersOf(catalog, instance.rule)) {
    const topic = instanceTopic({ rule: instance.rule, instance: instance.id });
    const outbox = (await ctx.tables.outboxes.get(KEYS.outbox({ notification: notification.key, topic })))?.value;
    const about = `about "${instance.identity.subject}"`;
    if (outbox?.unsent.length) {
      const { trouble } = await receiverStatus(ctx, notification);
      const types = outbox.unsent.slice(0, 5).map(({ notice }) => notice.type);
      const why = trouble ? `: ${trouble.reason.message}` : "";
      lines.push(`${notification.key} has yet to send ${types.join(", ")} ${about}${why}.`);
    } else if (outbox?.sent?.isGivenUp) {
      lines.push(`${notification.key} could not send ${outbox.sent.type} ${about}, and has made it a dead letter.`);
    } else if (outbox?.sent) {
      lines.push(`${notification.key} has sent ${outbox.sent.type} ${about}, with the id ${outbox.sent.id}.`);
    }
  }
  return lines;
}
