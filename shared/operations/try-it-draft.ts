import type { Context } from "../engine/context.ts";
import { entriesWithId, wholeEvent } from "../engine/evaluate/journal.ts";
import { resourceChangeOf, WATCH_SOURCE } from "../model/event.ts";
import { isHookChannel } from "../model/hook.ts";
import { at, isObject, type JsonObject, objectAt } from "../model/json.ts";
import { maskObject } from "../model/mask.ts";
import { isSecret } from "../model/objects.ts";
import { OperationError } from "../model/operations.ts";
import type { Draft, EventViews } from "../model/views/events.ts";

/** An event as it came, for a trial. Whatever had to be changed or left out is said. */
export async function draftOf(ctx: Context, { event: id, hash }: Parameters<EventViews["draft"]>[0]): Promise<Draft> {
  if (id === undefined || hash === undefined) throw new OperationError("Invalid", "name an event and its hash");
  const [entry] = await entriesWithId(ctx, id, hash);
  if (!entry) throw new OperationError("NotFound", `the journal no longer has the event "${id}"`);
  const whole = await wholeEvent(ctx, entry);
  // Under its own id it would be a duplicate, which changes nothing.
  const event: JsonObject = { ...(whole ?? entry.attributes), id: `${id}-try` };
  const notes = whole ? [] : ["Its data was not kept, so add that by hand."];
  const change = whole && resourceChangeOf(whole);
  // A deletion may carry the whole object too. What `watch` sends, and Knative's reference mode, have only its name.
  const hasValues = isObject(event.data) && ["metadata", "data", "stringData"].some((field) => at(event.data, field));
  if (change && isSecret(change.ref) && hasValues && event.source !== WATCH_SOURCE) {
    event.data = maskObject(objectAt(event, "data"));
    notes.push("The values of its Secret are hidden.");
  }
  if (event.source === WATCH_SOURCE) {
    event.source = "console";
    notes.push(`Its source was ${WATCH_SOURCE}, which only fairlead may use.`);
  }
  if (isHookChannel(event.channel)) {
    notes.push('Only its Webhook may use its channel. "fairlead plan --to URL --event FILE" tries such an event.');
  }
  if (event.time === undefined && event.sequence === undefined) {
    notes.push("It has neither time nor sequence, so it counts as newer than every event that has come.");
  }
  return { event, notes };
}
