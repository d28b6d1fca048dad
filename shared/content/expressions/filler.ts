// Fills values into compiled trees.

import { type CelInput, type CelValue, celList, isCelUint } from "@bufbuild/cel";
import { Halt } from "../../model/halt.ts";
import type { Json } from "../../model/json.ts";
import type { Limits } from "../../model/limits.ts";
import { SourceError } from "../../model/problem.ts";
import { formatPath } from "../../schema/check.ts";
import { mapOf, toCel } from "../../script/cel/environment.ts";
import { describeType, jsonOf } from "../../script/cel/values.ts";
import { type Hole, holesOf, type Tree } from "./tree.ts";

/** The values that names have. */
export type Bindings = Record<string, CelInput>;

/** Gives the text to put in a hole's place, or undefined to have the hole's expression run. */
export type StandIn = (hole: Hole) => string | undefined;

/** One render. All that it fills counts towards one limit on size. Each fault is a Halt, with its place in the file. */
export class Filler {
  readonly #limits: Limits;
  readonly #isSecret: (hole: Hole) => boolean;
  #bytes = 0;

  /** No message quotes what went wrong in a hole that `isSecret`. */
  constructor(limits: Limits, isSecret: (hole: Hole) => boolean) {
    this.#limits = limits;
    this.#isSecret = isSecret;
  }

  /** Undefined where the tree is one expression that gives null. */
  json(tree: Tree, bindings: Bindings, standIn?: StandIn): Json | undefined {
    const fill = (inner: Tree): Json | undefined => this.json(inner, bindings, standIn);
    switch (tree.is) {
      case "literal":
        return tree.value;
      case "whole":
        return standIn?.(tree.hole) ?? this.#run(tree.hole, bindings, (value) => this.#jsonOf(value) ?? undefined);
      case "text":
        return this.#text(tree.parts, bindings, standIn);
      case "list":
        return tree.items.map(fill).filter((item) => item !== undefined);
      case "map":
        return Object.fromEntries(this.#entries(tree.entries, fill, fill, standIn !== undefined));
    }
  }

  /** For a value that other expressions read, in which a duration stays a duration. */
  value(tree: Tree, bindings: Bindings): CelInput {
    const fill = (inner: Tree): CelInput | undefined => {
      const value = this.value(inner, bindings);
      return value === null && inner.is === "whole" ? undefined : value;
    };
    switch (tree.is) {
      case "literal":
        return toCel(tree.value, this.#limits);
      case "whole":
        return this.#run(tree.hole, bindings, (value) => {
          // Values that are made of each other can double in size at each step.
          this.#jsonOf(value);
          return value;
        });
      case "text":
        return this.#text(tree.parts, bindings, undefined);
      case "list":
        return celList(tree.items.map(fill).filter((item) => item !== undefined));
      case "map":
        return mapOf(new Map(this.#entries(tree.entries, (key) => this.json(key, bindings), fill, false)));
    }
  }

  /** Runs one expression. `read` gives undefined for a value that is not `wanted`. */
  one<Result>(hole: Hole, bindings: Bindings, wanted: string, read: (value: CelValue) => Result | undefined): Result {
    return this.#run(hole, bindings, (value) => {
      const result = read(value);
      if (result !== undefined) return result;
      throw new SourceError("Runtime", `the expression must give ${wanted}, and gives ${describeType(value)}`);
    });
  }

  /** For a condition, which is `true`, `false` or one expression. */
  holds(condition: Tree, bindings: Bindings): boolean {
    if (condition.is !== "whole") return condition.is === "literal" && condition.value === true;
    return this.one(condition.hole, bindings, "true or false", (value) =>
      typeof value === "boolean" ? value : undefined,
    );
  }

  #text(parts: (string | Hole)[], bindings: Bindings, standIn: StandIn | undefined): string {
    const asText = (value: CelValue): string | undefined => {
      const isScalar = typeof value !== "object" || isCelUint(value);
      return isScalar ? String(this.#jsonOf(value)) : undefined;
    };
    const wanted = "a string, a number or a boolean here (string() and toJson() make a string)";
    return parts
      .map((part) => (typeof part === "string" ? part : (standIn?.(part) ?? this.one(part, bindings, wanted, asText))))
      .join("");
  }

  /** A key that an event has made must not take the place of another. Stand-ins may be alike. */
  #entries<Value>(
    entries: [Tree, Tree][],
    fillKey: (key: Tree) => Json | undefined,
    fillValue: (value: Tree) => Value | undefined,
    mayRepeat: boolean,
  ): [string, Value][] {
    const keys = entries.map(([key]) => String(fillKey(key)));
    const repeated = (index: number): boolean =>
      keys.indexOf(keys[index] ?? "") !== keys.lastIndexOf(keys[index] ?? "");
    const hole = mayRepeat
      ? undefined
      : entries.flatMap(([key], index) => (key.is === "text" && repeated(index) ? holesOf(key) : []))[0];
    if (hole) {
      const message = `${formatPath(hole.path.slice(0, -1))}: the expression gives a key that the map has already`;
      throw new Halt("Fail", { code: "Runtime", message, location: hole.locate() });
    }
    return entries.flatMap(([, tree], index): [string, Value][] => {
      const value = fillValue(tree);
      return value === undefined ? [] : [[keys[index] ?? "", value]];
    });
  }

  #run<Result>(hole: Hole, bindings: Bindings, read: (value: CelValue) => Result): Result {
    try {
      return read(hole.expression.run(bindings, this.#limits));
    } catch (error) {
      if (!(error instanceof SourceError)) throw error;
      const message = `${formatPath(hole.path)}: ${error.describe(this.#isSecret(hole))}`;
      throw new Halt("Fail", { code: error.code, message, location: hole.locate(error.position) });
    }
  }

  #jsonOf(value: CelValue): Json {
    return jsonOf(value, (bytes) => this.charge(bytes), this.#limits.nesting);
  }

  /** Counts output. Throws a SourceError past the limit. */
  charge(bytes: number): void {
    this.#bytes += bytes;
    const { renderedBytes } = this.#limits;
    if (this.#bytes > renderedBytes)
      throw new SourceError(
        "SizeLimit",
        `the output is larger than the limit of ${renderedBytes} bytes (renderedBytes)`,
      );
  }
}
