import {
  type CelEnv,
  type CelFunc,
  type CelInput,
  type CelList,
  CelScalar,
  celEnv,
  celFunc,
  celListConcat,
  celMap,
  listType,
} from "@bufbuild/cel";
import { RE2JS } from "re2js";
import type { Json } from "../../model/json.ts";
import { DEFAULT_LIMITS, type Limits } from "../../model/limits.ts";
import { outOfMemory, tooDeep } from "../limits.ts";

const { BOOL, BYTES, DYN, STRING } = CelScalar;
const LIST = listType(DYN);
const ITEM_BYTES = 8;

/** Hears of a value that is about to be made, and throws to refuse it. One that is not `copied` shares its parts. */
export type Spend = (bytes: number, copied: boolean) => void;

/** Counts what one run makes. */
export class Allowance {
  #spent = 0;
  #limits: Limits = DEFAULT_LIMITS;

  readonly spend: Spend = (bytes, copied) => {
    // Joined lists share their items, so only the largest counts.
    this.#spent = copied ? this.#spent + bytes : Math.max(this.#spent, bytes);
    this.#check();
  };

  during<Result>(limits: Limits, run: () => Result): Result {
    this.#spent = 0;
    this.#limits = limits;
    const result = run();
    // CEL's `||` and `&&` can swallow the error that `spend` threw.
    this.#check();
    return result;
  }

  #check(): void {
    if (this.#spent > this.#limits.scriptBytes) throw outOfMemory(this.#limits);
  }
}

/**
 * CEL's standard functions. `patterns` holds the rule's constant regular expressions, compiled.
 * Of those functions only `+` can make a value much larger than the input, so `spend` hears of each use.
 */
export function createEnvironment(patterns: ReadonlyMap<string, RE2JS>, spend: Spend, further: CelFunc[] = []): CelEnv {
  const compile = (pattern: string): RE2JS => patterns.get(pattern) ?? RE2JS.compile(pattern);
  return celEnv({
    re2: { compile },
    funcs: [
      ...further,
      celFunc("matches", [STRING, STRING], BOOL, (text, pattern) => compile(pattern).test(text)),
      celFunc("_+_", [STRING, STRING], STRING, (left, right) => {
        spend(left.length + right.length, true);
        return left + right;
      }),
      celFunc("_+_", [BYTES, BYTES], BYTES, (left, right) => {
        spend(left.length + right.length, true);
        return Buffer.concat([left, right]);
      }),
      celFunc("_+_", [LIST, LIST], LIST, (left, right) => {
        spend((left.size + right.size) * ITEM_BYTES, false);
        return join(left, right);
      }),
    ],
  });
}

const partsOf = new WeakMap<CelList, CelList[]>();

/**
 * `map` and `filter` add one item at a time, and the library nests each join inside the next until the stack
 * overflows. Merging neighbours of like size keeps the depth logarithmic.
 */
function join(left: CelList, right: CelList): CelList {
  const parts = [...(partsOf.get(left) ?? [left])];
  let last = right;
  while (parts.length > 0 && (parts.at(-1) as CelList).size <= last.size) {
    last = celListConcat(parts.pop() as CelList, last);
  }
  parts.push(last);
  const joined = celListConcat(...parts);
  partsOf.set(joined, parts);
  return joined;
}

/** Whole numbers become `int`, as they do in Kubernetes. */
export function toCel(value: Json, limits: Limits, depth = 0): CelInput {
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value === "bigint") return BigInt.asIntN(64, value) === value ? value : Number(value);
  if (typeof value !== "object" || value === null) return value;
  if (depth >= limits.nesting) throw tooDeep(limits);
  if (Array.isArray(value)) return value.map((item) => toCel(item, limits, depth + 1));
  const fields = new Map<string, CelInput>();
  for (const [key, item] of Object.entries(value)) fields.set(key, toCel(item, limits, depth + 1));
  return mapOf(fields);
}

/** The library's own `has` takes a key that holds null for absent, which CEL does not. */
export function mapOf(fields: ReadonlyMap<string, CelInput>): CelInput {
  return Object.assign(celMap(fields), { has: (key: unknown): boolean => fields.has(key as string) });
}
