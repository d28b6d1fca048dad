import { z } from "zod";
import { labelSelectorSchema } from "../../match/label-schemas.ts";

/** These are compiled from the document itself, where a null still stands and each string has its place. */
const anything = z.unknown();
const map = z.record(z.string(), anything);
const condition = anything.meta({ description: "An expression that gives true or false." });
const nonEmpty = z.string().min(1, "must not be empty");

const texts = z.union([nonEmpty, z.array(nonEmpty).min(1, "must not be empty")], {
  error: "must be a text or a list of texts",
});

const eventMatch = z.strictObject({
  type: texts.optional(),
  source: texts.optional(),
  subject: texts.optional(),
  channel: texts.optional(),
  if: condition.optional(),
});

const resourceMatch = z.strictObject({
  apiVersion: nonEmpty,
  kind: nonEmpty,
  namespace: nonEmpty.optional(),
  name: nonEmpty.optional(),
  selector: labelSelectorSchema.optional(),
  namespaceSelector: labelSelectorSchema.optional(),
  if: condition.optional(),
  clusters: z
    .strictObject({ ...labelSelectorSchema.shape, name: nonEmpty.optional(), all: z.literal(true).optional() })
    .optional(),
});

const helmStep = z.strictObject({
  repository: nonEmpty,
  chart: nonEmpty,
  version: z.string().optional(),
  name: nonEmpty.optional(),
  namespace: nonEmpty.optional(),
  values: anything.optional(),
  secretRef: z.strictObject({ name: nonEmpty }).optional(),
});

/** An entry of `apply` that has other fields than these is a manifest. */
export const STEP_FIELDS = {
  object: map.optional(),
  patch: map.optional(),
  helm: helmStep.optional(),
  if: condition.optional(),
  forEach: anything.optional(),
  ready: condition.optional(),
  keep: z.boolean().optional(),
};

const duration = z.string({ error: "must be a duration, such as 30s, 90m or 7d" });

export const automationSchema = z.strictObject({
  when: z.strictObject({ event: eventMatch.optional(), resource: resourceMatch.optional() }).optional(),
  until: z
    .strictObject({ event: eventMatch.optional(), after: duration.optional(), grace: duration.optional() })
    .optional(),
  during: z.strictObject({ start: nonEmpty, end: nonEmpty, timeZone: z.string().default("UTC") }).optional(),
  key: nonEmpty.optional(),
  vars: map.optional(),
  generate: z.record(z.string(), z.strictObject({ length: z.int().min(1).max(4096).default(24) })).optional(),
  read: z.record(z.string(), z.strictObject({ apiVersion: nonEmpty, kind: nonEmpty, name: nonEmpty })).optional(),
  clusters: z.strictObject({
    matchLabels: anything.optional(),
    matchExpressions: anything.optional(),
    name: nonEmpty.optional(),
    all: anything.optional(),
    pick: z.enum(["one"]).optional(),
  }),
  apply: z.array(z.looseObject(STEP_FIELDS)).min(1, "must have at least one manifest or step"),
  drift: z.enum(["repair", "ignore"]).default("repair"),
  existing: z.enum(["Conflict", "Adopt"]).optional(),
  outputs: map.optional(),
});

export type Spec = z.infer<typeof automationSchema>;
export type EventMatch = z.infer<typeof eventMatch>;
export type ResourceMatch = z.infer<typeof resourceMatch>;
