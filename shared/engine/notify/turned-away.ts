// An event that a rule refuses before the event reaches an instance. No record has that failure but its dead letter.

import type { Context } from "../context.ts";
import type { DeadLetter, Input } from "../store/records.ts";
import { hearersOf } from "./hearing.ts";
import { reasonToTell } from "./instance-fact.ts";
import { tell } from "./outbox.ts";

/** Call it before the event is marked as seen, so that a crash brings the event again. */
export async function announceTurnedAway(
  ctx: Context,
  { id, rule, identity, reason }: DeadLetter & { step: "evaluate" },
  { event }: Input,
): Promise<void> {
  const data = { rule, event: { id: event.id, source: event.source }, reason: reasonToTell(reason), clusters: [] };
  const fact = { type: "instance.failed", version: "", isPast: false, subject: identity.subject, data } as const;
  for (const notification of hearersOf(ctx.catalogs.latest, rule))
    await tell(ctx, notification, `turned-away/${id}`, () => fact);
}
