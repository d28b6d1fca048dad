// Gives the names their values, and runs expressions within the limits.

import { randomInt } from "node:crypto";
import type { CelInput } from "@bufbuild/cel";
import { type Bindings, Filler } from "../../content/expressions/filler.ts";
import { holesOf, mentions, type Tree } from "../../content/expressions/tree.ts";
import { Halt } from "../../model/halt.ts";
import { isObject, type Json, type JsonObject } from "../../model/json.ts";
import { withoutMetadata } from "../../model/kubernetes.ts";
import { isSecret, labelsOf, objectKey, refOf, withEncodedData } from "../../model/objects.ts";
import type { Reader } from "../../model/reader.ts";
import { PINNED, SCRIPTS } from "../../model/services.ts";
import { runField } from "../../schema/source.ts";
import { mapOf, toCel } from "../../script/cel/environment.ts";
import { withinTime } from "../../script/limits.ts";
import { getOwn } from "../../template/own.ts";
import type { Automation } from "./automation.ts";

const READABLE_LABEL = "fairlead.dev/readable";
const LONGEST_KEY = 1024;
const ALPHABET = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

/** What the names stand for, but for `vars`. */
export type Values = Record<string, Json | undefined>;

/** `work` may be stopped at any point and run again, so it must change nothing outside itself. */
export function withFiller<Result>(automation: Automation, read: Reader, work: (filler: Filler) => Result): Result {
  const { document, limits, secretHoles, maybeSlow } = automation;
  const run = (): Result => work(new Filler(limits, (hole) => secretHoles.has(hole)));
  const timed = (): Result => (maybeSlow ? withinTime(limits, (underTimer) => underTimer(run)) : run());
  return read.use(SCRIPTS).timed(() => runField(document, ["spec"], true, timed));
}

export function bind({ limits }: Automation, values: Values): Bindings {
  const bindings: Bindings = {};
  // An event's data may nest to the limit, and lies one level down.
  const deep = { ...limits, nesting: limits.nesting + 2 };
  // With empty data, `get` gives its default for an event that has none.
  const event = isObject(values.event) ? { data: {}, ...values.event } : undefined;
  for (const [name, value] of Object.entries({ ...values, event }))
    if (value !== undefined) bindings[name] = toCel(value, deep);
  return bindings;
}

export function bindWithVars(
  automation: Automation,
  filler: Filler,
  values: Values,
  vars: Automation["vars"] = automation.vars,
): Bindings {
  const known = new Map<string, CelInput>();
  const bindings = { ...bind(automation, values), vars: mapOf(known) };
  for (const [name, tree] of vars) known.set(name, filler.value(tree, bindings));
  return bindings;
}

/** The objects of `spec.read`, by name. The decision or the render waits for each. */
export async function readObjects(
  { spec, namespace, document, tenant }: Automation,
  read: Reader,
): Promise<JsonObject> {
  const objects: [string, JsonObject][] = [];
  for (const [name, written] of Object.entries(spec.read ?? {})) {
    const ref = { ...written, namespace };
    const wait = (code: string, message: string): Halt =>
      new Halt("Wait", { code, message, location: document.locate(["spec", "read", name]) });
    const found = await read.get(ref, tenant);
    if (!found) throw wait("MissingObject", `waiting for ${objectKey(ref)} to exist`);
    if (found.origin === "cluster" && refOf(found.object).namespace !== namespace)
      throw wait("InvalidField", `a ${ref.kind} has no namespace, and spec.read reads only the rule's own namespace`);
    // Whoever may write a rule there could otherwise read every Secret of the namespace, the clusters' kubeconfigs too.
    const isLocked =
      isSecret(ref) &&
      (found.origin !== "files" || document.origin !== "files") &&
      (labelsOf(found.object)[READABLE_LABEL] ?? "false") === "false";
    if (isLocked)
      throw wait("NotReadable", `${objectKey(ref)} can be read only once it has the label ${READABLE_LABEL}: "true"`);
    objects.push([name, withoutNoise(withEncodedData(found.object))]);
  }
  return Object.fromEntries(objects);
}

/** Without what every write changes. An expression that read those would write again after each of its own writes. */
export function withoutNoise(object: JsonObject): JsonObject {
  return withoutMetadata(object, "managedFields", "resourceVersion");
}

/** The earlier values, also those that the rule no longer names, and a new one for each new name. */
export function generatedValues(
  { spec }: Automation,
  earlier: Record<string, string> | undefined,
  read: Reader,
): Record<string, string> {
  const lengths = spec.generate ?? {};
  const names = new Set([...Object.keys(earlier ?? {}), ...Object.keys(lengths)]);
  const make = (name: string): string =>
    getOwn(earlier ?? {}, name) ??
    getOwn(read.use(PINNED) ?? {}, name) ??
    Array.from({ length: lengths[name]?.length ?? 0 }, () => ALPHABET.charAt(randomInt(ALPHABET.length))).join("");
  // The memo marks the decision as secret.
  return Object.fromEntries(
    [...names].map((name) => [name, String(read.memo.remember(`generated ${name}`, () => make(name), true))]),
  );
}

/** `spec.key`, for a rule that has one. */
export function keyFrom(automation: Automation, values: Values, read: Reader): string {
  const { keyTree, document } = automation;
  const key = keyTree && withFiller(automation, read, (filler) => filler.json(keyTree, bind(automation, values)));
  const text = typeof key === "object" || key === undefined ? "" : String(key);
  if (text.trim() !== "" && text.length <= LONGEST_KEY) return text;
  const fault =
    typeof key === "object"
      ? "must be a string or a number"
      : text.trim()
        ? `is longer than ${LONGEST_KEY} characters`
        : "is empty";
  throw new Halt("Fail", {
    code: "EmptyKey",
    message: `spec.key: the key ${fault}`,
    location: document.locate(["spec", "key"]),
  });
}

/** Whether a tree needs `read`, itself or through the vars that it reads. */
export function readsObjects(tree: Tree | undefined, vars: Automation["vars"]): boolean {
  return [tree, ...vars.map(([, each]) => each)].flatMap(holesOf).some((hole) => mentions(hole, "read"));
}
