import type { CelEnv, CelError, parse } from "@bufbuild/cel";
import { RE2JS } from "re2js";
import { cachedIn } from "../../helpers/cache.ts";
import { didYouMean } from "../../helpers/suggest.ts";
import { messageOf, type Position, SourceError } from "../../model/problem.ts";
import { positionAt } from "../../template/position.ts";

export type Parsed = ReturnType<typeof parse>;
export type Expression = NonNullable<Parsed["expr"]>;

const MOST_PATTERNS = 1000;
export const TYPE_NAMES = "int uint double bool bytes string list map null_type type google".split(" ");
const MACROS = ["has", "all", "exists", "exists_one", "map", "filter"];

/** The parser gives operators names that no user can write. */
const FUNCTION_NAME = /^[A-Za-z_][\w.]*$/;

/** Calls `visit` with every part of an expression and the variables in scope there. */
export function walk(
  expression: Expression | undefined,
  scope: readonly string[],
  visit: (part: Expression, scope: readonly string[]) => void,
): void {
  if (!expression) return;
  visit(expression, scope);
  const into = (parts: (Expression | undefined)[], inner = scope): void => {
    for (const part of parts) walk(part, inner, visit);
  };
  const { case: kind, value } = expression.exprKind;
  if (kind === "selectExpr") into([value.operand]);
  else if (kind === "callExpr") into([value.target, ...value.args]);
  else if (kind === "listExpr") into(value.elements);
  else if (kind === "structExpr") {
    for (const { keyKind, value: item } of value.entries)
      into([keyKind.case === "mapKey" ? keyKind.value : undefined, item]);
  } else if (kind === "comprehensionExpr") {
    into([value.iterRange, value.accuInit]);
    into([value.loopCondition, value.loopStep, value.result], [...scope, value.iterVar, value.accuVar]);
  }
}

/** What is wrong with this part whatever the data, if anything. The library would say so only on reaching it. */
export function faultOf({ exprKind }: Expression, scope: readonly string[], environment: CelEnv): string | undefined {
  if (exprKind.case === "identExpr") {
    const name = exprKind.value.name.replace(/^\./, "");
    if (scope.includes(name) || TYPE_NAMES.includes(name)) return undefined;
    return `unknown variable "${name}"${didYouMean(name, scope) || '; the object is called "resource"'}`;
  }
  if (exprKind.case !== "callExpr" || !FUNCTION_NAME.test(exprKind.value.function)) return undefined;
  const { function: name, target, args } = exprKind.value;
  const overloads = [...(environment.funcs.find(name) ?? [])];
  if (overloads.some((each) => each.arguments.length === args.length && !each.target === !target)) return undefined;
  if (overloads.length > 0 || MACROS.includes(name)) return `"${name}" cannot be called with these arguments`;
  return `unknown function "${name}"${didYouMean(name, [...MACROS, ...[...environment.funcs].map((each) => each.name)])}`;
}

export function positionOfPart(rule: string, parsed: Parsed, id: bigint | undefined): Position | undefined {
  const offset = parsed.sourceInfo?.positions[String(id)];
  if (offset === undefined) return undefined;
  // The parser counts the white space before a token as part of it.
  return positionAt(rule, offset + Math.max(0, rule.slice(offset).search(/\S/)));
}

export function syntaxError(error: unknown): SourceError {
  if (error instanceof SourceError) return error;
  if (error instanceof RangeError) return new SourceError("Syntax", "the rule nests too deeply");
  const { rawMessage, message, location } = error as Error & { rawMessage?: string; location?: { start: Position } };
  const position = location && { line: location.start.line, column: location.start.column };
  return new SourceError("Syntax", rawMessage ?? message, { position });
}

/** Whether this part is a loop or a pattern. Any other operator runs once. */
export function isSlow({ exprKind }: Expression): boolean {
  return (
    exprKind.case === "comprehensionExpr" || (exprKind.case === "callExpr" && exprKind.value.function === "matches")
  );
}

export function constantTextOf(part: Expression | undefined): string | undefined {
  const constant = part?.exprKind.case === "constExpr" ? part.exprKind.value.constantKind : undefined;
  return constant?.case === "stringValue" ? constant.value : undefined;
}

/** Compiles the constant pattern of this part, if it has one, and gives the pattern's fault. */
export function addPattern(patterns: Map<string, RE2JS>, { exprKind }: Expression): string | undefined {
  const isMatch = exprKind.case === "callExpr" && exprKind.value.function === "matches";
  const source = isMatch ? constantTextOf(exprKind.value.args.at(-1)) : undefined;
  try {
    if (source !== undefined) cachedIn(patterns, MOST_PATTERNS, source, () => RE2JS.compile(source));
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** The library's messages that hold only operators and type names. */
const HARMLESS = /^(found no matching overload|type mismatch|u?int (divide|modulus|overflow))/;

/** `what` is the word for `source` in a message. */
export function runtimeError(
  what: string,
  source: string,
  { message }: CelError,
  position: Position | undefined,
): SourceError {
  if (HARMLESS.test(message)) return new SourceError("Runtime", message, { position });
  // A key that the source does not spell out was computed from the data.
  const key = /^field not found: (.*)$/s.exec(message)?.[1];
  if (key !== undefined && source.includes(key)) {
    const advice = what === "rule" ? "test for it first with has() or in" : "get(map, key, default) gives a default";
    return new SourceError("Runtime", `there is no key "${key}"; ${advice}`, { position });
  }
  return new SourceError("Runtime", `the ${what} failed`, { position, detail: message });
}
