// What turns a body into events: a Webhook's own expressions, or a preset.

import { EventError } from "../../model/event-check.ts";
import type { HookHeaders } from "../../model/hook.ts";
import type { Json, JsonObject } from "../../model/json.ts";
import type { Limits } from "../../model/limits.ts";

export interface Mapping {
  /** One request may make several events. */
  isBatch: boolean;
  /** The events' `time` says when the body was written. */
  datesBody: boolean;
  /** Each event's attributes and data, not yet checked. Only with `mayQuote` can an EventError quote the request. */
  drafts(request: { body: Json; headers: HookHeaders }, mayQuote: boolean): JsonObject[];
}

export function checkCount(items: Json[], { batchEvents }: Limits): void {
  if (items.length <= batchEvents) return;
  const message = `the body has ${items.length} items, over the limit of ${batchEvents} (--max-batch-events)`;
  throw new EventError("TooLarge", message);
}
