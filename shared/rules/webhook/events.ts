import { type CloudEvent, resourceChangeOf } from "../../model/event.ts";
import { checkEventOnAnyChannel, EventError } from "../../model/event-check.ts";
import { hashOf } from "../../model/hash.ts";
import type { JsonObject } from "../../model/json.ts";
import type { Limits } from "../../model/limits.ts";

/** Completes and checks what a mapping has made. One bad event refuses them all, so that no request is half taken. */
export function eventsOf(drafts: JsonObject[], channel: string, limits: Limits, nowMs: number): CloudEvent[] {
  return drafts.map((draft, index) => {
    const refuse = (code: EventError["code"], message: string): EventError =>
      new EventError(code, `event ${index + 1} of this request: ${message}`);
    const whole: CloudEvent = {
      specversion: "1.0",
      type: String(draft.type),
      id: hashOf(draft),
      source: channel,
      ...draft,
      ...(draft.data !== undefined && { datacontenttype: "application/json" }),
      channel,
    };
    // A resource change reaches rules whatever its channel.
    if (whole.type.startsWith("dev.fairlead.") || resourceChangeOf(whole))
      throw refuse("Malformed", "a Webhook makes neither resource changes nor events of fairlead's own types");
    try {
      return checkEventOnAnyChannel(whole, limits, nowMs);
    } catch (error) {
      throw error instanceof EventError ? refuse(error.code, error.message) : error;
    }
  });
}
