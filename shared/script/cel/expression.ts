// One CEL expression, as it stands between `${{` and `}}`.

import { type CelEnv, type CelInput, type CelValue, isCelError, parse, plan } from "@bufbuild/cel";
import type { RE2JS } from "re2js";
import { cachedIn } from "../../helpers/cache.ts";
import type { Limits } from "../../model/limits.ts";
import { type Position, SourceError } from "../../model/problem.ts";
import {
  addPattern,
  constantTextOf,
  type Expression,
  faultOf,
  isSlow,
  positionOfPart,
  runtimeError,
  syntaxError,
  TYPE_NAMES,
  walk,
} from "./check.ts";
import { Allowance, createEnvironment } from "./environment.ts";
import { furtherFunctions } from "./functions.ts";

const MOST_CACHED = 20_000;

/** A name that an expression reads, with the fields that it spells out below that name, such as `event.data.plan`. */
export interface Reference {
  path: [name: string, ...fields: string[]];
  position: Position | undefined;
}

export interface CompiledExpression {
  source: string;
  /** The caller says which of these are known. */
  references: Reference[];
  /** It has a loop or a pattern, and so must run under a timer. */
  maybeSlow: boolean;
  /** Throws a SourceError. */
  run(bindings: Record<string, CelInput>, limits: Limits): CelValue;
}

// An environment is costly, and a catalog may have thousands of rules. One run ends before the next begins, so all share one.
const allowance = new Allowance();
const patterns = new Map<string, RE2JS>();
const environment: CelEnv = createEnvironment(patterns, allowance.spend, furtherFunctions(allowance.spend));
const compiled = new Map<string, CompiledExpression>();

/** Throws a SourceError. */
export function compileExpression(source: string): CompiledExpression {
  return cachedIn(compiled, MOST_CACHED, source, () => {
    try {
      return compileAfresh(source);
    } catch (error) {
      throw syntaxError(error);
    }
  });
}

function compileAfresh(source: string): CompiledExpression {
  const parsed = parse(source);
  const references: Reference[] = [];
  const seen = new Set<Expression>();
  let maybeSlow = false;
  walk(parsed.expr, [], (part, loopVariables) => {
    if (seen.has(part)) return;
    const call = asPlainCall(part, seen);
    const fault = call && (faultOf(call, [], environment) ?? addPattern(patterns, call));
    if (fault) throw new SourceError("Syntax", fault, { position: positionOfPart(source, parsed, part.id) });
    maybeSlow ||= isSlow(part);
    const chain = chainOf(part);
    if (!chain) return;
    for (const link of chain.parts) seen.add(link);
    if (loopVariables.includes(chain.path[0]) || TYPE_NAMES.includes(chain.path[0])) return;
    references.push({ path: chain.path, position: positionOfPart(source, parsed, chain.parts[0]?.id) });
  });
  const program = plan(environment, parsed);
  return {
    source,
    references,
    maybeSlow,
    run(bindings, limits) {
      const result = allowance.during(limits, () => program(bindings));
      if (!isCelError(result)) return result;
      throw runtimeError("expression", source, result, positionOfPart(source, parsed, result.exprId));
    },
  };
}

const FAMILIES = ["base64", "strings"];

/** The part, if it is a call. The parser takes `base64.encode(x)` for a method of `base64`, which is then no name to read. */
function asPlainCall(part: Expression, seen: Set<Expression>): Expression | undefined {
  if (part.exprKind.case !== "callExpr") return undefined;
  const { target, ...call } = part.exprKind.value;
  const family = target?.exprKind.case === "identExpr" ? target.exprKind.value.name : "";
  if (!target || !FAMILIES.includes(family)) return part;
  seen.add(target);
  return { ...part, exprKind: { case: "callExpr", value: { ...call, function: `${family}.${call.function}` } } };
}

/** For a name, and for `.field` or `["field"]` after one: the path, and the parts that spell it, the name first. */
function chainOf(part: Expression | undefined): { path: Reference["path"]; parts: Expression[] } | undefined {
  if (!part) return undefined;
  const { case: kind, value } = part.exprKind;
  if (kind === "identExpr") return { path: [value.name.replace(/^\./, "")], parts: [part] };
  const isIndex = kind === "callExpr" && value.function === "_[_]";
  const field = kind === "selectExpr" ? value.field : isIndex ? constantTextOf(value.args[1]) : undefined;
  if (field === undefined) return undefined;
  const before = chainOf(kind === "selectExpr" ? value.operand : isIndex ? value.args[0] : undefined);
  return before && { path: [...before.path, field], parts: [...before.parts, part] };
}
