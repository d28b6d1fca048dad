// What `explain` says of the notices about an instance.

import type { Catalog } from "../engine/catalog/catalog.ts";
import type { Context } from "../engine/context.ts";
import { hearersOf, instanceTopic } from "../engine/notify/hearing.ts";
import { receiverTrouble } from "../engine/notify/outbox.ts";
import type { Instance } from "../engine/store/records.ts";
import { KEYS } from "../engine/store/tables.ts";

/** What each Notification has last made of an instance. */
export async function describeNotices(ctx: Context, catalog: Catalog, instance: Instance): Promise<string[]> {
  const lines: string[] = [];
  for (const notification of hearersOf(catalog, instance.rule)) {
    const topic = instanceTopic({ rule: instance.rule, instance: instance.id });
    const outbox = (await ctx.tables.outboxes.get(KEYS.outbox({ notification: notification.key, topic })))?.value;
    const about = `about "${instance.identity.subject}"`;
    if (outbox?.unsent.length) {
      const trouble = await receiverTrouble(ctx, notification.key);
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
