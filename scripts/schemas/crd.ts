import type { DocumentKind } from "../../shared/model/rule-kind.ts";
import { type Schema, specSchemaOf } from "./editor.ts";

const KEEP_UNKNOWN = { "x-kubernetes-preserve-unknown-fields": true };
/** Defaults are not among them: the server would write those into users' objects, which GitOps tools show as a diff. */
const KEYWORDS = [
  "type",
  "description",
  "enum",
  "required",
  "minimum",
  "maximum",
  "minLength",
  "maxLength",
  "minItems",
];

const text = { type: "string" };
const STATUS = {
  type: "object",
  ...KEEP_UNKNOWN,
  properties: {
    conditions: {
      type: "array",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["type"],
      items: {
        type: "object",
        required: ["type", "status"],
        properties: {
          type: text,
          status: text,
          reason: text,
          message: text,
          lastTransitionTime: { ...text, format: "date-time" },
          observedGeneration: { type: "integer", format: "int64" },
        },
      },
    },
  },
};

const COLUMNS = [
  { name: "Ready", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  { name: "Message", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].message' },
  { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
];

export function crdOf(kind: DocumentKind): { metadata: { name: string }; [field: string]: unknown } {
  const [group, version] = kind.apiVersion.split("/");
  const singular = kind.kind.toLowerCase();
  const plural = singular.replace(/y$/, "ie").replace(/s$/, "se").concat("s");
  // As in files, another tool's kind may have fields that we do not know. They are warned of, and must not be lost.
  const spec = structural(specSchemaOf(kind), group !== "fairlead.dev" || kind.keepsUnknownFields === true);
  const properties = { apiVersion: text, kind: text, metadata: { type: "object" }, spec, status: STATUS };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      names: { kind: kind.kind, listKind: `${kind.kind}List`, plural, singular },
      scope: kind.namespaced ? "Namespaced" : "Cluster",
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: COLUMNS,
          schema: { openAPIV3Schema: { type: "object", properties } },
        },
      ],
    },
  };
}

/** The part of JSON Schema that a CRD may use. What it cannot say is kept unchecked. */
function structural(schema: Schema, keepUnknown: boolean): object {
  const choices =
    schema.anyOf ??
    schema.oneOf ??
    (Array.isArray(schema.type) ? schema.type.map((type) => ({ ...schema, type })) : undefined);
  if (choices) {
    // The server drops a null by itself.
    const [only, ...others] = (choices as Schema[]).filter(({ type }) => type !== "null");
    if (only && others.length === 0) return structural(only, keepUnknown);
    const types = [only, ...others].map((choice) => choice?.type).sort();
    return types.join() === "integer,string" ? { "x-kubernetes-int-or-string": true } : KEEP_UNKNOWN;
  }
  if (!schema.type) return KEEP_UNKNOWN;
  const kept = Object.entries(schema).filter(([name]) => KEYWORDS.includes(name));
  const result = { ...Object.fromEntries(kept), ...(schema.const !== undefined && { enum: [schema.const] }) };
  const inner = (child: unknown): object => structural((child ?? {}) as Schema, keepUnknown);
  if (schema.type === "array") return { ...result, items: inner(schema.items) };
  if (schema.type !== "object") return result;

  const { properties, additionalProperties } = schema;
  if (!properties) return { ...result, additionalProperties: inner(additionalProperties) };
  const fields = Object.entries(properties).map(([name, child]) => [name, inner(child)]);
  return {
    ...result,
    ...((keepUnknown || additionalProperties !== false) && KEEP_UNKNOWN),
    ...(fields.length > 0 && { properties: Object.fromEntries(fields) }),
  };
}
