import type { CloudEvent } from "../../model/event.ts";
import { checkEvent, EventError, parseEventJson, utf8Of } from "../../model/event-check.ts";
import { dataFormOf, mediaType } from "../../model/event-data.ts";
import { isObject, type Json, type JsonObject } from "../../model/json.ts";
import type { Limits } from "../../model/limits.ts";

export type Mode = "batch" | "structured" | "binary";

export function modeOf(contentType: string | undefined): Mode {
  const type = mediaType(contentType);
  if (!type.startsWith("application/cloudevents")) return "binary";
  if (!type.endsWith("+json")) throw new EventError("Unsupported", "only the JSON format of CloudEvents is supported");
  return type.startsWith("application/cloudevents-batch") ? "batch" : "structured";
}

/** The events of one request, all checked. One bad event refuses the whole batch, so that none is half taken. */
export function readEvents(
  request: { mode: Mode; headers: Record<string, string>; body: Uint8Array; channel: string },
  limits: Limits,
  now: number,
): CloudEvent[] {
  const { mode, headers, body, channel } = request;
  const check = (value: Json): CloudEvent =>
    checkEvent(channel && isObject(value) ? { ...value, channel } : value, limits, now);
  if (mode === "binary") return [check(binaryEvent(headers, body))];
  const value = parseEventJson(utf8Of(body, "the body"), "the body");
  if (mode === "structured") return [check(value)];

  if (!Array.isArray(value)) throw new EventError("Malformed", "a batch must be a JSON array of events");
  if (value.length > limits.batchEvents) {
    const message = `the batch has ${value.length} events, over the limit of ${limits.batchEvents} (--max-batch-events)`;
    throw new EventError("TooLarge", message);
  }
  return value.map((item, index) => {
    try {
      return check(item);
    } catch (error) {
      throw error instanceof EventError
        ? new EventError(error.code, `event ${index + 1} of the batch: ${error.message}`)
        : error;
    }
  });
}

function binaryEvent(headers: Record<string, string>, body: Uint8Array): JsonObject {
  const attributes = Object.entries(headers).filter(([name]) => name.startsWith("ce-"));
  if (attributes.length === 0) {
    const message =
      "the request has no ce-* headers; to send the event as the body, use Content-Type: application/cloudevents+json";
    throw new EventError("Malformed", message);
  }
  for (const name of ["ce-data", "ce-data_base64", "ce-datacontenttype"]) {
    if (name in headers) throw new EventError("Malformed", `the header ${name} is not allowed in binary mode`);
  }
  const event: JsonObject = Object.fromEntries(
    attributes.map(([name, value]) => [name.slice(3), headerValue(name, value)]),
  );
  const contentType = headers["content-type"];
  if (contentType) event.datacontenttype = contentType;
  if (body.length === 0) return event;

  const form = dataFormOf(contentType);
  if (form === "json") event.data = parseEventJson(utf8Of(body, "the body"), "the body");
  else if (form === "text") event.data = utf8Of(body, "the body");
  else event.data_base64 = Buffer.from(body).toString("base64");
  return event;
}

/** Undoes double quoting, then percent-encoding. Bytes that a client sent raw are UTF-8 too. */
function headerValue(name: string, value: string): string {
  const unquoted = /^".*"$/.test(value) ? value.slice(1, -1).replace(/\\(.)/g, "$1") : value;
  const bytes = unquoted.replace(/%([0-9a-f]{2})/gi, (_escape, hex: string) =>
    String.fromCharCode(Number.parseInt(hex, 16)),
  );
  return utf8Of(Buffer.from(bytes, /[^\0-\xff]/.test(bytes) ? "utf8" : "latin1"), `the header ${name}`);
}
