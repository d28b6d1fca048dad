// A part of a document with its expressions compiled. The document is parsed first, and values are filled into its tree, so
// no value can add a key or an item, unless its expression is a whole value or stands in a key.

import type { Document, Report } from "../../model/document.ts";
import { at, isObject, type Json, type Path } from "../../model/json.ts";
import { type Location, type Position, SourceError } from "../../model/problem.ts";
import { formatPath } from "../../schema/check.ts";
import { type CompiledExpression, compileExpression, type Reference } from "../../script/cel/expression.ts";
import { offsetAt, positionAt } from "../../template/position.ts";
import { hasMarker, splitAtMarkers } from "./markers.ts";

/** One expression at its place. */
export interface Hole {
  expression: CompiledExpression;
  path: Path;
  locate(inner?: Position): Location;
}

export type Tree =
  | { is: "literal"; value: Json }
  /** A string that is one expression, and takes its type. */
  | { is: "whole"; hole: Hole }
  | { is: "text"; parts: (string | Hole)[] }
  | { is: "list"; items: Tree[] }
  | { is: "map"; entries: [key: Tree, value: Tree][] };

/** Why a reference is wrong at its place, if it is. One that is only `doubtful` gets a warning. */
export type ReferenceCheck = (path: Reference["path"]) => string | { doubtful: string } | undefined;

export interface TreeSite {
  document: Document;
  report: Report;
  check: ReferenceCheck;
}

/** Compiles what the document has at `path`, and reports each fault. A string with a fault stays as it is. */
export function compileTree(site: TreeSite, path: Path, value: Json = at(site.document.object, ...path) ?? null): Tree {
  if (typeof value === "string") return compileString(site, path, value, false);
  const isPlain = (tree: Tree): boolean => tree.is === "literal";
  if (Array.isArray(value)) {
    const items = value.map((item, index) => compileTree(site, [...path, index], item));
    return items.every(isPlain) ? { is: "literal", value } : { is: "list", items };
  }
  if (!isObject(value)) return { is: "literal", value };
  const entries = Object.entries(value).map(([key, item]): [Tree, Tree] => [
    compileString(site, [...path, key], key, true),
    compileTree(site, [...path, key], item),
  ]);
  return entries.flat().every(isPlain) ? { is: "literal", value } : { is: "map", entries };
}

function compileString(site: TreeSite, path: Path, text: string, isKey: boolean): Tree {
  if (!hasMarker(text)) return { is: "literal", value: text };
  const { document, report } = site;
  const locate = (inner?: Position): Location => (isKey ? document.locateKey(path) : document.locate(path, inner));
  const field = formatPath(isKey ? path.slice(0, -1) : path);
  let place = locate;
  try {
    const parts = splitAtMarkers(text).map((part) => {
      if (typeof part === "string") return part;
      const start = part.source.search(/\S/);
      place = (inner) => locate(positionAt(text, part.offset + (inner ? offsetAt(part.source, inner) : start)));
      const hole = { expression: compileMarked(part.source), path, locate: place };
      for (const reference of hole.expression.references) {
        const fault = site.check(reference.path);
        if (typeof fault === "string") report.error("UnknownName", place(reference.position), `${field}: ${fault}`);
        else if (fault) report.warn("UnknownName", place(reference.position), `${field}: ${fault.doubtful}`);
      }
      return hole;
    });
    const [only, ...others] = parts.filter((part) => typeof part !== "string" || part.trim() !== "");
    return typeof only === "object" && others.length === 0 && !isKey
      ? { is: "whole", hole: only }
      : { is: "text", parts };
  } catch (error) {
    if (!(error instanceof SourceError)) throw error;
    report.error(error.code, place(error.position), `${field}: ${error.describe(false)}`);
    return { is: "literal", value: text };
  }
}

/** Says what CEL has in place of the habits that other templates leave. */
function compileMarked(source: string): CompiledExpression {
  if (/^\s*\.[A-Za-z]/.test(source))
    throw new SourceError("Syntax", "a name has no dot before it, as in event.subject");
  try {
    return compileExpression(source);
  } catch (error) {
    if (!(error instanceof SourceError) || !error.message.startsWith("found ")) throw error;
    const bare = source.replace(/"[^"]*"|'[^']*'/g, "");
    const advice = HABITS.find(([sign]) => sign.test(bare))?.[1] ?? "the expression is not valid CEL here";
    const found = /^found (.+?) but expecting/s.exec(error.message)?.[1] ?? "this";
    throw new SourceError("Syntax", `unexpected ${found}; ${advice}`, {
      ...(error.position && { position: error.position }),
    });
  }
}

const HABITS: [sign: RegExp, advice: string][] = [
  [/(?<!\|)\|(?!\|)/, "CEL has no pipes: call a function, as in dnsName(event.subject) or event.subject.lowerAscii()"],
  [/(?<![=!<>])=(?!=)/, 'CEL compares with "=="'],
  [/\b(?:and|or|not)\b/, 'CEL has "&&", "||" and "!" in place of and, or and not'],
  [/["']/, "a quote is not closed"],
];

export function holesOf(tree: Tree | undefined): Hole[] {
  switch (tree?.is) {
    case "whole":
      return [tree.hole];
    case "text":
      return tree.parts.filter((part) => typeof part !== "string");
    case "list":
      return tree.items.flatMap(holesOf);
    case "map":
      return tree.entries.flat().flatMap(holesOf);
    default:
      return [];
  }
}

/** The holes that are a whole value, and so may give null or structure. */
export function wholeHolesOf(tree: Tree): Hole[] {
  switch (tree.is) {
    case "whole":
      return [tree.hole];
    case "list":
      return tree.items.flatMap(wholeHolesOf);
    case "map":
      return tree.entries.flat().flatMap(wholeHolesOf);
    default:
      return [];
  }
}

export function referencesOf(...holes: Hole[]): Reference["path"][] {
  return holes.flatMap(({ expression }) => expression.references.map(({ path }) => path));
}

export function mentions(hole: Hole, name: string): boolean {
  return hole.expression.references.some(({ path }) => path[0] === name);
}
