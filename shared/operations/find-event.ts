import { withClusterNames } from "../engine/clusters/names.ts";
import type { Context } from "../engine/context.ts";
import { entriesWithId } from "../engine/evaluate/journal.ts";
import { senderOf } from "../engine/ingest/sender.ts";
import { isTaken } from "../model/explanation.ts";
import { type EventAnswer, type EventQuery, type FindEvent, pickSent, progressOf } from "../model/following.ts";
import { explain } from "./explain.ts";

/** Answers `GET /events/ID`. */
export function createEventFinder(ctx: Context): FindEvent {
  return withClusterNames<{ find: FindEvent }>(ctx, { find: (query, token) => findEvent(ctx, query, token) }).find;
}

async function findEvent(ctx: Context, query: EventQuery, token: string | undefined): Promise<EventAnswer | undefined> {
  const { id, source } = query;
  const sender = token === undefined ? undefined : senderOf(token, ctx.keyring);
  const own = (await entriesWithId(ctx, id)).filter(({ senders }) => !sender || senders?.includes(sender));
  const entry = pickSent(own, query);
  if (!entry) return undefined;
  const { verdict, explanation } = progressOf(await explain(ctx, { event: id, hash: entry.hash }), query);
  const [event] = explanation.events;
  if (!event) return undefined;
  const { misses: _misses, ...report } = { ...event, decisions: event.decisions.filter(isTaken) };
  // What a later event has made of an instance is the business of that event's sender.
  const lasting = report.decisions.filter(({ outcome }) => !outcome.successor && outcome.result !== "stale");
  const instances = explanation.instances
    .filter((instance) => lasting.some((decision) => decision.instance === instance.id))
    .map(({ profile: _profile, ...instance }) => instance);
  return { id, source, verdict, ...report, instances, delivery: explanation.delivery };
}
