import { counted } from "../../model/counted.ts";
import { NOTIFICATIONS, type Notification } from "../../model/notification.ts";
import type { Reason } from "../../model/problem.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Context } from "../context.ts";
import { hearsOfRule } from "../notify/hearing.ts";
import { unsentRows } from "../notify/outbox.ts";
import { noticeLetterPrefix } from "../store/letters.ts";
import { KEYS, PARTITIONS } from "../store/tables.ts";
import type { Details, OwnStatus, Reporter } from "./reporter.ts";

const MOST_RULES = 20;
const MOST_LETTERS = 5;

export const reportOnReceivers: Reporter = (catalog) =>
  NOTIFICATIONS.in(catalog.revision).map((each) => [each.key, (ctx) => statusOf(ctx, catalog, each)]);

async function statusOf(ctx: Context, catalog: Catalog, notification: Notification): Promise<OwnStatus> {
  const { key, target } = notification;
  const [stored, letters] = await Promise.all([
    ctx.tables.receivers.get(KEYS.receiver(key)),
    lettersOf(ctx, key, MOST_LETTERS),
  ]);
  const trouble = stored?.value.trouble;
  const waits: OwnStatus["troubles"] = trouble
    ? [{ subject: "", cluster: target, status: "waiting", reason: trouble.reason, since: trouble.since }]
    : [];
  return {
    target,
    state: letters.length > 0 ? "failed" : trouble ? "waiting" : stored ? "healthy" : "listening",
    troubles: [...waits, ...letters],
    details: () => detailsOf(ctx, catalog, notification, trouble?.reason),
  };
}

/** Each subject of which something is unsent counts as a delivery, and so does each dead letter. */
async function detailsOf(
  ctx: Context,
  catalog: Catalog,
  notification: Notification,
  whyWaiting: Reason | undefined,
): Promise<Details> {
  const { key, target, types } = notification;
  const [{ length: unsent }, { length: failed }] = await Promise.all([
    unsentRows(ctx, key),
    lettersOf(ctx, key, Infinity),
  ]);
  return {
    notes: [
      `${key} hears of ${rulesHeardBy(catalog, notification)}, and tells ${target} of ${[...types].join(", ")}.`,
      ...(unsent > 0 ? [`It has notices about ${counted(unsent, "subject")} to send.`] : []),
      ...(whyWaiting ? [`Its notices wait: ${whyWaiting.message}.`] : []),
      ...(failed > 0 ? [`It has given up ${counted(failed, "notice")}: see "fairlead dlq list".`] : []),
    ],
    deliveries: { ...(unsent > 0 && { [whyWaiting ? "waiting" : "pending"]: unsent }), ...(failed > 0 && { failed }) },
  };
}

function rulesHeardBy(catalog: Catalog, notification: Notification): string {
  const heard = [...catalog.bindings.values()]
    .filter(({ rule }) => rule.roles.length > 0 && hearsOfRule(catalog, notification, rule.key))
    .map(({ rule }) => rule.key);
  return heard.length > MOST_RULES ? `${heard.length} rules` : heard.join(", ") || "no rule";
}

async function lettersOf({ tables }: Context, notification: string, most: number): Promise<OwnStatus["troubles"]> {
  const troubles: OwnStatus["troubles"] = [];
  for await (const { value } of tables.letters.list(PARTITIONS.letters, noticeLetterPrefix(notification))) {
    if (value.step !== "notify" || value.rule !== notification) continue;
    const { id, notice, target, reason, at } = value;
    troubles.push({ subject: notice.subject, cluster: target, status: "failed", reason, since: at, letter: id });
    if (troubles.length >= most) break;
  }
  return troubles;
}
