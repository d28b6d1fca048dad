// Finds template text in the fields that nothing renders, where it would be used as it is written.
import type * as z from "zod";
import type { Document } from "../model/document.ts";
import { isObject, type Json, type Path } from "../model/json.ts";
import type { Location } from "../model/problem.ts";
import type { DocumentKind } from "../model/rule-kind.ts";
import { hasTemplateText, type TemplateFields } from "../model/template-fields.ts";
import { formatPath, unknownFields } from "./check.ts";

export interface Unrendered {
  /** From the document's root. */
  path: Path;
  location: Location;
  message: string;
  /** Otherwise it is free text, which only looks like a mistake. */
  refused: boolean;
}

/** A string or a map key with `{{` in it. The path starts below `spec`. */
interface Occurrence {
  path: Path;
  text: string;
  isKey: boolean;
}

const GENERAL_FIX = "write the value itself (docs/templates.md lists the fields that are templates)";
const OUR_DATA = /\{\{[-~]?\s*\.?(?:CloudEvents?|(?:Matching)?Resources?|Cluster|MgmtResources)\./;

export function unrenderedIn(document: Document, { spec: schema, templates = {} }: DocumentKind): Unrendered[] {
  const occurrences = [...occurrencesIn(document.object.spec, [])];
  if (occurrences.length === 0) return [];
  // A field that the schema does not know has been reported as such, and is not used at all.
  const unknown = unknownFields(document, schema as z.ZodType);
  return occurrences
    .filter(({ path }) => !unknown.some((field) => field.every((step, index) => step === path[index])))
    .flatMap((occurrence) => judge(document, templates, occurrence) ?? []);
}

function* occurrencesIn(value: Json | undefined, path: Path): Generator<Occurrence> {
  if (typeof value === "string" && hasTemplateText(value)) yield { path, text: value, isKey: false };
  if (Array.isArray(value)) for (const [index, item] of value.entries()) yield* occurrencesIn(item, [...path, index]);
  for (const [key, item] of isObject(value) ? Object.entries(value) : []) {
    if (hasTemplateText(key)) yield { path: [...path, key], text: key, isKey: true };
    yield* occurrencesIn(item, [...path, key]);
  }
}

function judge(document: Document, fields: TemplateFields, occurrence: Occurrence): Unrendered | undefined {
  const { rendered = [], renderedAfter = {}, expressions = [], text: free = [], instead = {} } = fields;
  const { text, isKey } = occurrence;
  const path = ["spec", ...occurrence.path];
  const covering = (patterns: readonly string[]): string | undefined =>
    patterns.find((pattern) => covers(pattern, occurrence));
  const found = (refused: boolean, fault: string): Unrendered => ({
    path,
    location: isKey ? document.locateKey(path) : document.locate(path),
    message: `${formatPath(path)}: ${fault}`,
    refused,
  });

  if (covering(free) || covering(expressions)) {
    return OUR_DATA.test(text) ? found(false, "is not rendered, so the template in it stays as it is") : undefined;
  }
  const template = covering(rendered);
  if (template) {
    const separator = renderedAfter[template];
    if (!separator || !hasTemplateText(text.split(separator, 1)[0] ?? "")) return undefined;
    return found(true, `only what follows "${separator}" is rendered; move the template there`);
  }
  const fix = instead[covering(Object.keys(instead)) ?? ""] ?? GENERAL_FIX;
  return found(true, `${isKey ? "this key " : ""}is not rendered, so it cannot hold a template; ${fix}`);
}

function covers(pattern: string, { path, isKey }: Occurrence): boolean {
  const steps = pattern.split(".");
  const open = steps.at(-1) === "**";
  if (open) steps.pop();
  const reaches = open ? path.length >= steps.length : path.length === steps.length && !isKey;
  return reaches && steps.every((step, index) => step === "*" || step === path[index]);
}
