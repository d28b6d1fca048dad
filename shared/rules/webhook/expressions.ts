// `each` and `event`: the mapping that a Webhook's author writes.

import { type Bindings, Filler } from "../../content/expressions/filler.ts";
import { hasMarker } from "../../content/expressions/markers.ts";
import { compileTree, holesOf, mentions, type ReferenceCheck, type Tree } from "../../content/expressions/tree.ts";
import { withShareOfLimit } from "../../helpers/processor-time.ts";
import { didYouMean } from "../../helpers/suggest.ts";
import type { Document } from "../../model/document.ts";
import { EventError } from "../../model/event-check.ts";
import { Halt } from "../../model/halt.ts";
import { at, type Json, type JsonObject, type Path, textAt } from "../../model/json.ts";
import type { Limits } from "../../model/limits.ts";
import { SourceError } from "../../model/problem.ts";
import type { CompileInput } from "../../model/rule-kind.ts";
import { formatPath } from "../../schema/check.ts";
import { DOLLAR_ADVICE } from "../../schema/marker-slips.ts";
import { toCel } from "../../script/cel/environment.ts";
import { withinTime } from "../../script/limits.ts";
import { checkCount, type Mapping } from "./mapping.ts";

const ATTRIBUTES = ["type", "source", "subject", "id", "time", "sequence"] as const;
/** After a time-out, requests get this share of the limit for a while, so that a sender's retries stall nothing. */
const AFTER_TIME_OUT = { share: 0.1, forMs: 60_000 };
const LAST_SECOND_OF_9999 = 253_402_300_799;

interface Trees {
  each: Tree | undefined;
  condition: Tree | undefined;
  data: Tree | undefined;
  attributes: Map<string, Tree>;
}

/** `hidden` are the headers that expressions do not see. */
export function compileExpressions(document: Document, hidden: string[], { report, limits }: CompileInput): Mapping {
  const compile = (path: Path, known: string[]): Tree | undefined =>
    (at(document.object, ...path) ?? null) === null
      ? undefined
      : compileTree({ document, report, check: checkNames(known, hidden) }, path);
  const whole = (path: Path, known: string[], gives: string, example: string): Tree | undefined => {
    const [tree, written] = [compile(path, known), at(document.object, ...path)];
    // A string with a faulty expression stays a literal, and has been reported.
    const isFaulty = tree?.is === "literal" && hasMarker(String(written));
    if (tree && tree.is !== "whole" && typeof written !== "boolean" && !isFaulty) {
      const message = `${formatPath(path)} must be one expression that gives ${gives}, such as \${{ ${example} }}`;
      report.error("InvalidField", document.locate(path), message);
    }
    return tree;
  };
  const attribute = (path: Path, known: string[]): Tree | undefined => {
    if (/(?<!\$)\{\{/.test(textAt(document.object, ...path)))
      report.error("NotRendered", document.locate(path), `${formatPath(path)}: "{{" is only text; ${DOLLAR_ADVICE}`);
    return compile(path, known);
  };
  const each = whole(["spec", "each"], ["body", "headers"], "a list", "body.items");
  const known = ["body", "headers", ...(each ? ["item"] : [])];
  const trees: Trees = {
    each,
    condition: whole(["spec", "event", "if"], known, "true or false", 'body.action == "created"'),
    data: compile(["spec", "event", "data"], known),
    attributes: new Map(
      ATTRIBUTES.flatMap((name): [string, Tree][] => {
        const tree = attribute(["spec", "event", name], known);
        return tree ? [[name, tree]] : [];
      }),
    ),
  };
  let timedOutAt = -Infinity;
  return {
    isBatch: each !== undefined,
    datesBody: holesOf(trees.attributes.get("time")).some((hole) => mentions(hole, "body") || mentions(hole, "item")),
    drafts({ body, headers }, mayQuote) {
      const bindings = { body: toCel(body, deeper(limits)), headers: toCel(headers, limits) };
      const share = performance.now() - timedOutAt < AFTER_TIME_OUT.forMs ? AFTER_TIME_OUT.share : 1;
      const run = (): JsonObject[] => draftsOf(trees, body, bindings, limits, mayQuote);
      try {
        return withShareOfLimit(share, () => withinTime(limits, (timed) => timed(run)));
      } catch (error) {
        if (!(error instanceof SourceError)) throw error;
        if (error.code === "TimeLimit") timedOutAt = performance.now();
        const rest = share < 1 ? "; for a minute after a time-out, the limit is a tenth of that" : "";
        throw new EventError("Malformed", `the Webhook's expressions failed: ${error.describe(!mayQuote)}${rest}`);
      }
    },
  };
}

function checkNames(known: string[], hidden: string[]): ReferenceCheck {
  return ([name, field]) => {
    if (name === "item" && !known.includes(name)) return '"item" is known only in spec.event, and only with spec.each';
    if (!known.includes(name)) {
      const advice = didYouMean(name, known) || `; the names here are ${known.join(", ")}, and a text needs quotes`;
      return `unknown name "${name}"${advice}`;
    }
    if (name !== "headers" || field === undefined) return undefined;
    const lower = field.toLowerCase();
    if (hidden.includes(lower)) return `the header ${lower} can hold the proof, so expressions do not see it`;
    return field === lower ? undefined : `the names of headers are in lower case: write headers["${lower}"]`;
  };
}

/** A body may nest to the limit, which has been checked. */
function deeper(limits: Limits): Limits {
  return { ...limits, nesting: limits.nesting + 1 };
}

/** It may be stopped at any point and run again, so it changes nothing outside itself. */
function draftsOf(trees: Trees, body: Json, bindings: Bindings, limits: Limits, mayQuote: boolean): JsonObject[] {
  const { each } = trees;
  const newFiller = (): Filler => new Filler(limits, () => !mayQuote);
  const filler = newFiller();
  if (!each) return draftOf(trees, filler, bindings, body, "");
  // The list is no output, so it has a limit of its own.
  const items = naming(each, "", () => newFiller().json(each, bindings));
  if (!Array.isArray(items)) throw failure(each, "", "spec.each: the expression must give a list");
  checkCount(items, limits);
  return items.flatMap((item, index) =>
    draftOf(trees, filler, { ...bindings, item: toCel(item, deeper(limits)) }, item, `item ${index + 1}: `),
  );
}

/** None where `if` is false. */
function draftOf(trees: Trees, filler: Filler, bindings: Bindings, usualData: Json, where: string): JsonObject[] {
  const { condition, data, attributes } = trees;
  if (condition && !naming(condition, where, () => filler.holds(condition, bindings))) return [];
  const fill = (tree: Tree): Json | undefined => naming(tree, where, () => filler.json(tree, bindings));
  const draft: JsonObject = {};
  for (const [name, tree] of attributes) {
    const value = fill(tree);
    if (value === undefined && name !== "type") continue;
    if (value === undefined || value === "" || typeof value === "object")
      throw failure(tree, where, `spec.event.${name}: the expression must give a number, or a text that is not empty`);
    const isSeconds = name === "time" && typeof value === "number" && value >= 0 && value <= LAST_SECOND_OF_9999;
    draft[name] = isSeconds ? new Date(value * 1000).toISOString() : String(value);
  }
  const filled = data ? fill(data) : usualData;
  return [filled === undefined ? draft : { ...draft, data: filled }];
}

function naming<Result>(tree: Tree, where: string, run: () => Result): Result {
  try {
    return run();
  } catch (error) {
    throw error instanceof Halt ? failure(tree, where, error.message) : error;
  }
}

/** `message` starts with the path of a field. The sender cannot look that up, so the field's expressions follow. */
function failure(tree: Tree, where: string, message: string): EventError {
  const holes = holesOf(tree).filter(({ path }) => message.startsWith(`${formatPath(path)}:`));
  const written = holes.map(({ expression }) => `\${{ ${expression.source.trim()} }}`).join(", ");
  return new EventError("Malformed", `${where}${message}${written && ` (in ${written})`}`);
}
