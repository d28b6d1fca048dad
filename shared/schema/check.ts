import * as z from "zod";
import { didYouMean } from "../helpers/suggest.ts";
import type { Document, Report } from "../model/document.ts";
import { at, isObject, type Json, type JsonObject, type Path } from "../model/json.ts";

/**
 * Checks a document's `spec` and reports each fault at its place. An unknown field is an error in fairlead's own kinds;
 * in another tool's it is a warning, since that tool may have grown. Null counts as absent, as in Kubernetes.
 */
export function checkSpec<Spec>(document: Document, schema: z.ZodType<Spec>, report: Report): Spec | undefined {
  const spec = withoutNulls(document.object.spec ?? {});
  const own = document.ref.apiVersion.startsWith("fairlead.dev/");
  const first = schema.safeParse(spec);
  if (first.success) return first.data;

  for (const issue of first.error.issues) {
    if (issue.code !== "unrecognized_keys") continue;
    const path = issue.path as Path;
    for (const key of issue.keys) {
      const full = ["spec", ...path, key];
      const message = `unknown field ${formatPath(full)}${own ? "" : " is ignored"}${advice(schema, path, key)}`;
      report[own ? "error" : "warn"]("UnknownField", document.locateKey(full), message);
      delete (at(spec, ...path) as JsonObject)[key];
    }
  }
  const second = schema.safeParse(spec);
  for (const issue of second.error?.issues ?? []) {
    const path = ["spec", ...(issue.path as Path)];
    const found = at(spec, ...(issue.path as Path));
    report.error("InvalidField", document.locate(path), `${formatPath(path)}${describeIssue(issue, found)}`);
  }
  return second.data;
}

/** The paths, below `spec`, of the fields that `checkSpec` reports as unknown. */
export function unknownFields(document: Document, schema: z.ZodType): Path[] {
  const issues = schema.safeParse(withoutNulls(document.object.spec ?? {})).error?.issues ?? [];
  return issues.flatMap((issue) =>
    issue.code === "unrecognized_keys" ? issue.keys.map((key) => [...(issue.path as Path), key]) : [],
  );
}

export function formatPath(path: Path): string {
  return path.map((step, index) => (typeof step === "number" ? `[${step}]` : index ? `.${step}` : step)).join("");
}

const TYPES: Record<string, string> = {
  array: "a list",
  boolean: "true or false",
  int: "a whole number",
  number: "a number",
  object: "a map",
  record: "a map",
  string: "a string",
};

function describeIssue(issue: z.core.$ZodIssue, found: Json | undefined): string {
  if (found === undefined && issue.code !== "custom") return " is required";
  if (issue.code === "invalid_type") {
    // A schema's own words know more than the type, as that a string is to be a duration.
    if (issue.message.startsWith("must be ")) return ` ${issue.message}`;
    const quote = issue.expected === "string" && typeof found !== "object" ? "; put it in quotes" : "";
    return ` must be ${TYPES[issue.expected] ?? issue.expected}${quote}`;
  }
  if (issue.code === "invalid_value") {
    const values = issue.values.map(String);
    const choice = values.length === 1 ? `"${values[0]}"` : `one of ${values.join(", ")}`;
    return ` must be ${choice}${didYouMean(String(found), values)}`;
  }
  return `: ${issue.message}`;
}

function advice(root: z.ZodType, path: Path, key: string): string {
  let fields = fieldsOf(root);
  for (const step of path) if (typeof step === "string") fields = fieldsOf(fields[step]);
  const home = Object.keys(fields).find((name) => Object.hasOwn(fieldsOf(fields[name]), key));
  if (home) return `; it belongs under ${home}`;
  return didYouMean(key, Object.keys(fields));
}

/** The fields of an object schema, through whatever wraps it. */
function fieldsOf(schema: z.core.$ZodType | undefined): Record<string, z.core.$ZodType> {
  if (schema instanceof z.ZodObject) return schema.shape;
  const def = schema?._zod.def as { innerType?: z.ZodType; element?: z.ZodType; in?: z.ZodType } | undefined;
  const inner = def?.innerType ?? def?.element ?? def?.in;
  return inner ? fieldsOf(inner) : {};
}

function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) => (item === null ? [] : [[key, withoutNulls(item)]])),
  );
}
