import { type CloudEvent, RESOURCE_LISTED, resourceChangeOf, WATCH_SOURCE } from "./event.ts";
import { isHookChannel } from "./hook.ts";
import { isObject, type Json, type JsonObject, nestsDeeperThan, parseJson, stringifyJson } from "./json.ts";
import type { Limits } from "./limits.ts";
import { messageOf } from "./problem.ts";

export class EventError extends Error {
  override readonly name = "EventError";
  readonly code: "Malformed" | "TooLarge" | "Unsupported" | "Unauthorized" | "Forbidden";

  constructor(code: EventError["code"], message: string) {
    super(message);
    this.code = code;
  }
}

/** Attributes with this prefix are fairlead's own, on the queue. */
export const RESERVED_PREFIX = "fairlead";
const MAX_AHEAD_MS = 5 * 60_000;
const STRINGS = ["subject", "time", "datacontenttype", "dataschema", "cluster", "channel"];
const UNPRINTABLE = /[\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]/u;
const RFC_3339 = /^(\d{4}-\d\d-\d\d)T(\d\d:\d\d):([0-5]\d|60)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)$/i;

function malformed(message: string): never {
  throw new EventError("Malformed", message);
}

const UTF8 = new TextDecoder("utf-8", { fatal: true });

export function utf8Of(bytes: Uint8Array, what: string): string {
  try {
    return UTF8.decode(bytes);
  } catch {
    return malformed(`${what} is not valid UTF-8`);
  }
}

/** Reads JSON from a publisher. The error leaves out V8's quotation of the text, which may be secret. */
export function parseEventJson(text: string, what: string): Json {
  try {
    return parseJson(text);
  } catch (error) {
    const where = /at position \d+/.exec(messageOf(error))?.[0];
    if (error instanceof RangeError) malformed(`${what} nests too deeply`);
    return malformed(text.trim() ? `${what} is not valid JSON${where ? ` (${where})` : ""}` : `${what} is empty`);
  }
}

/** Whole seconds since 1970 and the digits after them, or undefined when the text is no RFC 3339 time. */
export function parseTime(text: string): { seconds: number; fraction: string } | undefined {
  const [, date, minute, second, fraction = "", zone] = RFC_3339.exec(text) ?? [];
  const ms = Date.parse(`${date}T${minute}:00${zone?.toUpperCase()}`);
  // Date.parse takes 30 February for 2 March.
  if (Number.isNaN(ms) || new Date(`${date}T00:00:00Z`).toISOString().slice(0, 10) !== date) return undefined;
  return { seconds: ms / 1000 + Number(second), fraction };
}

/** An event's `time` in milliseconds since 1970, if it has one. */
export function timeOf({ time }: JsonObject): number | undefined {
  const parsed = typeof time === "string" ? parseTime(time) : undefined;
  return parsed && parsed.seconds * 1000 + Number(parsed.fraction.padEnd(3, "0").slice(0, 3));
}

/** Gives the event without its null attributes, or throws an EventError that names the fault. */
export function checkEvent(value: Json, limits: Limits, nowMs: number): CloudEvent {
  const event = checkEventOnAnyChannel(value, limits, nowMs);
  if (!isHookChannel(event.channel)) return event;
  throw new EventError("Forbidden", 'a channel under "hooks/" takes events only from its Webhook, at POST /hooks/...');
}

/** For a Webhook's own events, and for a plan, which may imitate those since it changes nothing. */
export function checkEventOnAnyChannel(value: Json, limits: Limits, nowMs: number): CloudEvent {
  if (!isObject(value)) malformed("an event must be a JSON object");
  if (nestsDeeperThan(value.data, limits.nesting)) {
    malformed(`data nests deeper than the limit of ${limits.nesting} levels (--max-nesting)`);
  }
  const event: JsonObject = {};
  for (const [name, item] of Object.entries(value)) {
    if (item === null && name !== "data") continue;
    if (name !== "data" && name !== "data_base64") checkAttribute(name, item);
    event[name] = item;
  }
  for (const name of ["specversion", "id", "source", "type"]) {
    if (event[name] === undefined) malformed(`the required attribute "${name}" is missing`);
    if (typeof event[name] !== "string" || event[name] === "") malformed(`"${name}" must be a non-empty string`);
  }
  if (event.specversion !== "1.0") malformed('"specversion" must be "1.0"');
  checkOptional(event, nowMs);
  checkResource(event as CloudEvent);
  const bytes = Buffer.byteLength(stringifyJson(event));
  if (bytes > limits.eventBytes) {
    const message = `the event has ${bytes} bytes, over the limit of ${limits.eventBytes} (--max-event-bytes)`;
    throw new EventError("TooLarge", message);
  }
  return event as CloudEvent;
}

function checkAttribute(name: string, value: Json): void {
  if (!/^[a-z0-9]+$/.test(name)) {
    malformed(`the attribute name ${JSON.stringify(name.slice(0, 40))} may hold only a-z and 0-9`);
  }
  if (name.startsWith(RESERVED_PREFIX)) malformed(`attribute names that start with "${RESERVED_PREFIX}" are reserved`);
  if (typeof value === "string") {
    if (UNPRINTABLE.test(value))
      malformed(`"${name}" holds a control character, such as a newline, or invalid Unicode`);
  } else if (STRINGS.includes(name)) {
    malformed(`"${name}" must be a string`);
  } else if (typeof value !== "boolean" && (typeof value !== "number" || (value | 0) !== value)) {
    malformed(`"${name}" must be a string, a boolean or a 32-bit integer`);
  }
}

function checkOptional(event: JsonObject, nowMs: number): void {
  const { subject, time, cluster, data_base64: base64 } = event;
  if (subject === "") malformed('"subject" must not be empty: leave it out instead');
  if (typeof cluster === "string" && !/^[^/]+\/[^/]+$/.test(cluster)) malformed('"cluster" must be namespace/name');
  if (typeof time === "string") {
    const parsed = parseTime(time) ?? malformed('"time" must be an RFC 3339 time, such as 2026-01-31T12:00:00Z');
    if (parsed.seconds * 1000 > nowMs + MAX_AHEAD_MS) malformed('"time" is more than 5 minutes in the future');
  }
  if (base64 === undefined) return;
  if (event.data !== undefined) malformed('an event cannot have both "data" and "data_base64"');
  if (typeof base64 !== "string" || base64.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(base64)) {
    malformed('"data_base64" must be base64');
  }
}

function checkResource(event: CloudEvent): void {
  if (event.type === RESOURCE_LISTED || event.source === WATCH_SOURCE) {
    malformed(`the type ${RESOURCE_LISTED} and the source ${WATCH_SOURCE} are reserved`);
  }
  const ref = resourceChangeOf(event)?.ref;
  if (ref && !(ref.apiVersion && ref.kind && ref.name)) {
    malformed("the data of a resource change must be an object with apiVersion, kind and metadata.name");
  }
}
