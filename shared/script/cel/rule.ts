import { type CelEnv, type CelResult, celType, isCelError, parse, plan } from "@bufbuild/cel";
import type { RE2JS } from "re2js";
import type { Limits } from "../../model/limits.ts";
import { SourceError } from "../../model/problem.ts";
import { withinTime } from "../limits.ts";
import type { CelRule } from "../types.ts";
import { addPattern, faultOf, isSlow, type Parsed, positionOfPart, runtimeError, syntaxError, walk } from "./check.ts";
import { Allowance, createEnvironment, toCel } from "./environment.ts";

export function compileRule(rule: string, limits: Limits): CelRule {
  const patterns = new Map<string, RE2JS>();
  const allowance = new Allowance();
  const { parsed, maybeSlow, program } = prepare(rule, createEnvironment(patterns, allowance.spend), patterns);

  return (object) => {
    const resource = toCel(object, limits);
    const run = (): CelResult => allowance.during(limits, () => program({ resource }));
    const result = maybeSlow ? withinTime(limits, (timed) => timed(run)) : run();
    if (typeof result === "boolean") return result;
    if (isCelError(result)) throw runtimeError("rule", rule, result, positionOfPart(rule, parsed, result.exprId));
    throw new SourceError("Runtime", `the rule must give true or false, not a value of type ${celType(result).name}`);
  };
}

interface Prepared {
  parsed: Parsed;
  /** Without a loop or a pattern, each operator runs once, and a timer would cost far more than the rule. */
  maybeSlow: boolean;
  program(bindings: { resource: ReturnType<typeof toCel> }): CelResult;
}

function prepare(rule: string, environment: CelEnv, patterns: Map<string, RE2JS>): Prepared {
  try {
    const parsed = parse(rule);
    let maybeSlow = false;
    walk(parsed.expr, ["resource"], (part, scope) => {
      const fault = faultOf(part, scope, environment) ?? addPattern(patterns, part);
      if (fault) throw new SourceError("Syntax", fault, { position: positionOfPart(rule, parsed, part.id) });
      maybeSlow ||= isSlow(part);
    });
    return { parsed, maybeSlow, program: plan(environment, parsed) };
  } catch (error) {
    throw syntaxError(error);
  }
}
