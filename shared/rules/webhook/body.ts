import { EventError, parseEventJson, utf8Of } from "../../model/event-check.ts";
import { mediaType } from "../../model/event-data.ts";
import { type Json, type JsonObject, nestsDeeperThan } from "../../model/json.ts";
import type { Limits } from "../../model/limits.ts";

const FORM = "application/x-www-form-urlencoded";
/** Clients such as curl call JSON a form too, and a saved body has no type, so the text must also start as a form does. */
const FIRST_FIELD = /^[^\s=[{"][^\s=]*=/;

/** What expressions see as `body`: JSON, or a form as a map. */
export function parseBody(bytes: Uint8Array, contentType: string | undefined, limits: Limits): Json {
  const text = utf8Of(bytes, "the body");
  if (mediaType(contentType ?? FORM) === FORM && FIRST_FIELD.test(text)) return fieldsOf(text.trimEnd());
  const body = parseEventJson(text, "the body");
  if (!nestsDeeperThan(body, limits.nesting)) return body;
  throw new EventError("Malformed", `the body nests deeper than the limit of ${limits.nesting} levels (--max-nesting)`);
}

/** A field that comes several times is a list. */
function fieldsOf(form: string): JsonObject {
  const fields = new Map<string, [string, ...string[]]>();
  for (const [name, value] of new URLSearchParams(form)) if (!fields.get(name)?.push(value)) fields.set(name, [value]);
  return Object.fromEntries([...fields].map(([name, values]) => [name, values.length > 1 ? values : values[0]]));
}
