// Which names an expression may read at its place, and which of them can hold a secret.

import type { ReferenceCheck } from "../../content/expressions/tree.ts";
import { didYouMean } from "../../helpers/suggest.ts";
import { isSecret } from "../../model/objects.ts";
import type { Reference } from "../../script/cel/expression.ts";
import type { Spec } from "./schema.ts";

const EVENT_FIELDS = ["id", "type", "source", "subject", "time", "data"];
const OTHER_ATTRIBUTES = [
  "specversion",
  "datacontenttype",
  "dataschema",
  "data_base64",
  "cluster",
  "channel",
  "sequence",
];

/** Where each name is known, for a message. */
const HOMES: Record<string, string> = {
  event: "in a rule with when.event",
  resource: "in a rule with when.resource",
  key: 'in vars, until.after, clusters, apply and outputs, but not in "key" or in the "if" of when or until',
  vars: 'everywhere but in "key" and in an event\'s "if"',
  generated: "in vars and apply",
  read: 'everywhere but in "key" and in an event\'s "if"',
  cluster: "in apply and outputs",
  item: "in a step that has forEach",
  live: 'in "patch" and "ready"',
};

const DECLARED_IN = { vars: "vars", generated: "generate", read: "read" } as const;

export function checkNames(spec: Spec, known: string[]): ReferenceCheck {
  return ([name, field]) => {
    if (!known.includes(name)) {
      if (Object.hasOwn(HOMES, name)) return `"${name}" is not known here; it is known ${HOMES[name]}`;
      const declared = Object.entries(DECLARED_IN).find(([, home]) => Object.hasOwn(spec[home] ?? {}, name));
      const advice = declared ? `; did you mean "${declared[0]}.${name}"?` : didYouMean(name, known);
      return `unknown name "${name}"${advice || `; the names here are ${known.join(", ")}, and a text needs quotes`}`;
    }
    if (field === undefined) return undefined;
    if (name === "event") return faultOfAttribute(field);
    if (name !== "vars" && name !== "generated" && name !== "read") return undefined;
    const declared = Object.keys(spec[DECLARED_IN[name]] ?? {});
    return declared.includes(field)
      ? undefined
      : `spec.${DECLARED_IN[name]} has no "${field}"${didYouMean(field, declared)}`;
  };
}

/** Any word of lower-case letters and digits could be an extension. */
function faultOfAttribute(field: string): ReturnType<ReferenceCheck> {
  if (EVENT_FIELDS.includes(field) || OTHER_ATTRIBUTES.includes(field)) return undefined;
  const slip = didYouMean(field, EVENT_FIELDS);
  if (!/^[a-z0-9]+$/.test(field)) return `an event has no "${field}"${slip || `; did you mean "event.data.${field}"?`}`;
  return slip ? { doubtful: `an event has "${field}" only as an extension${slip}` } : undefined;
}

/** Of a Secret, these are in the open. */
const OPEN_FIELDS = /^(?:apiVersion|kind|type|metadata\.(?:name|namespace|labels|uid))(?:\.|$)/;

/** Whether a reference can give a secret. `secretVars` are the vars that can. */
export function isSecretReference(
  spec: Spec,
  secretVars: ReadonlySet<string>,
  [name, ...fields]: Reference["path"],
): boolean {
  const [first, ...below] = fields;
  switch (name) {
    case "generated":
      return true;
    case "vars":
      return first === undefined ? secretVars.size > 0 : secretVars.has(first);
    case "read": {
      const objects = Object.entries(spec.read ?? {}).filter(([each]) => each === (first ?? each));
      return objects.some(([, ref]) => isSecret(ref)) && !OPEN_FIELDS.test(below.join("."));
    }
    case "resource":
      return isSecret(spec.when?.resource ?? {}) && !OPEN_FIELDS.test(fields.join("."));
    default:
      return false;
  }
}
