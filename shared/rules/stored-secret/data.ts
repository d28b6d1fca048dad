// From a store's value to a Secret's `data`. No error quotes the value, or the name of one of its fields.

import { isObject, stringifyJson, tryJson } from "../../model/json.ts";
import { NoValue } from "./no-value.ts";
import { SECRET_KEY, type Spec } from "./schema.ts";

const MOST_BYTES = 2 ** 20;

/** The keys without which an API server refuses a Secret of each type. */
const NEEDED_KEYS = new Map([
  ["kubernetes.io/dockerconfigjson", [".dockerconfigjson"]],
  ["kubernetes.io/dockercfg", [".dockercfg"]],
  ["kubernetes.io/tls", ["tls.crt", "tls.key"]],
  ["kubernetes.io/ssh-auth", ["ssh-privatekey"]],
]);

export function keysNeededBy(type: string): string[] {
  return NEEDED_KEYS.get(type) ?? [];
}

/** In base64, by key. It throws for a value that would make no valid Secret, so that the last good one stays. */
export function dataOf(value: Buffer, { type, key }: Pick<Spec, "type" | "key">): Record<string, string> {
  const entries = key ? new Map([[key, value]]) : fieldsOf(value);
  for (const needed of keysNeededBy(type)) {
    const content = entries.get(needed);
    if (!content) throw new NoValue("UnusableValue", `it has no field "${needed}", which the type ${type} needs`);
    if (needed.startsWith(".docker") && !isObject(tryJson(content.toString())))
      throw new NoValue("UnusableValue", `"${needed}" would not be a JSON object, which the type ${type} needs`);
  }
  if ([...entries.values()].reduce((bytes, { length }) => bytes + length, 0) > MOST_BYTES)
    throw new NoValue("UnusableValue", "it is larger than the 1 MiB that a Secret holds");
  // A store that only orders the fields anew has changed nothing.
  const sorted = [...entries].sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(sorted.map(([name, content]) => [name, content.toString("base64")]));
}

function fieldsOf(value: Buffer): Map<string, Buffer> {
  const parsed = tryJson(value.toString());
  if (!isObject(parsed)) throw new NoValue("UnusableValue", "it is not a JSON object; set spec.key to take it whole");
  const fields = Object.entries(parsed);
  if (fields.length === 0) throw new NoValue("UnusableValue", "it has no fields");
  if (!fields.every(([name]) => SECRET_KEY.test(name)))
    throw new NoValue(
      "UnusableValue",
      'the name of a field has more than letters, digits, "-", "_" and "."; rename it, or set spec.key',
    );
  return new Map(
    fields.map(([name, field]) => [name, Buffer.from(typeof field === "string" ? field : stringifyJson(field))]),
  );
}
