// How one instance tells another that something has happened, without either reading all its peers.

import { forEach } from "../../helpers/concurrency.ts";
import { stampOf } from "../../helpers/stamp.ts";
import type { Message } from "../../model/decision.ts";
import { resourceEvent, WATCH_SOURCE } from "../../model/event.ts";
import type { Identity } from "../../model/identity.ts";
import type { ObjectRef } from "../../model/objects.ts";
import type { Context } from "../context.ts";
import { TOMBSTONE_MS } from "../settings.ts";
import type { Input, StoredMessage } from "../store/records.ts";
import type { Stored } from "../store/table.ts";
import { instanceId, PARTITIONS } from "../store/tables.ts";
import { addDecision } from "../sweep/tasks.ts";
import { orderOf } from "./order.ts";

/** Call it before the commit: after a crash the same decision is made again, and sends the messages again. */
export async function sendMessages(ctx: Context, rule: string, messages: Message[]): Promise<void> {
  if (messages.length === 0) return;
  const at = ctx.now();
  await forEach(messages, async ({ to, body }) => {
    await ctx.tables.inboxes.set({ rule, instance: instanceId(rule, to), body, at }, { expiresAt: at + TOMBSTONE_MS });
    await addDecision(ctx, rule, to);
  });
}

export async function inboxOf(ctx: Context, rule: string, instance: string): Promise<Stored<StoredMessage>[]> {
  const messages: Stored<StoredMessage>[] = [];
  for await (const stored of ctx.tables.inboxes.list(PARTITIONS.inboxes(rule), `${instance}/`)) messages.push(stored);
  return messages.sort((a, b) => a.value.at - b.value.at);
}

/** Call it after the commit. A message that has been sent again since it was read stays. */
export async function removeMessages(ctx: Context, messages: Stored<StoredMessage>[]): Promise<void> {
  if (messages.length > 0) await forEach(messages, (stored) => ctx.tables.inboxes.remove(stored));
}

/** Has these instances decided on their resources as they are now. */
export async function revisitAll(ctx: Context, rule: string, identities: Identity[]): Promise<void> {
  if (identities.length > 0)
    await forEach(identities, (identity) => addDecision(ctx, rule, identity, lookAt(ctx, rule, identity)));
}

/** In place of a watch event, for an instance that follows a resource and may have no stored event. */
export function lookAt(ctx: Context, rule: string, identity: Identity): Input {
  const { apiVersion, kind, namespace, name } = identity.resource as ObjectRef;
  const about = { id: instanceId(rule, identity), source: WATCH_SOURCE, cluster: identity.cluster };
  const event = resourceEvent({ apiVersion, kind, metadata: { namespace, name } }, about);
  return { event, order: orderOf(event, stampOf(ctx.now(), 0)) };
}
