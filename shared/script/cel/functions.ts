// The functions that expressions have beyond CEL's own.

import { createHash } from "node:crypto";
import {
  type CelFunc,
  CelScalar,
  type CelValue,
  celFunc,
  celMethod,
  isCelError,
  isCelList,
  isCelMap,
  isCelUint,
  listType,
} from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { canonicalJson, type Json, parseJson, stringifyJson } from "../../model/json.ts";
import { DEFAULT_LIMITS } from "../../model/limits.ts";
import { writeYaml } from "../../template/yaml/write.ts";
import type { Spend } from "./environment.ts";
import { describeType, jsonOf, nanosecondsOf } from "./values.ts";

const { DYN, STRING } = CelScalar;
const LABEL = /^[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?$/;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;
const HASH_LENGTH = 10;
/** Leaves room for a prefix or a suffix of 20 characters within a label's 63. */
const STEM_LENGTH = 32;

function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

export function dnsName(text: string): string {
  if (LABEL.test(text)) return text;
  const words = text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-/, "");
  const stem = words.slice(0, STEM_LENGTH).replace(/-$/, "");
  return `${stem || "x"}-${sha256(text).slice(0, HASH_LENGTH)}`;
}

/** A key that holds null counts as absent, and so does every key of null. */
function get(from: CelValue, key: CelValue, otherwise: CelValue): CelValue {
  if (from === null) return otherwise;
  if (isCelMap(from)) return from.get(key as string) ?? otherwise;
  if (isCelList(from) && typeof key === "bigint") return (key >= 0n ? from.get(Number(key)) : undefined) ?? otherwise;
  throw new Error(`found no matching overload for get() of ${describeType(from)}`);
}

/** What a value is compared by, and the sort of value that it can be compared with. */
function rankOf(value: CelValue): [sort: string, rank: number | bigint | string] {
  if (isCelUint(value)) return ["number", value.value];
  if (typeof value === "number" || typeof value === "bigint") return ["number", value];
  if (typeof value === "string") return ["string", value];
  for (const type of ["duration", "timestamp"] as const) {
    const nanoseconds = nanosecondsOf(value, type);
    if (nanoseconds !== undefined) return [type, nanoseconds];
  }
  throw new Error(`type mismatch: ${describeType(value)} has no order`);
}

/** `min` or `max`, of one list or of two to four values. */
function extremes(name: "min" | "max"): CelFunc[] {
  const better = (best: CelValue, value: CelValue): CelValue => {
    const [[sort, rank], [bestSort, bestRank]] = [rankOf(value), rankOf(best)];
    if (sort !== bestSort) throw new Error(`type mismatch: ${name}() cannot compare a ${bestSort} with a ${sort}`);
    return (name === "min" ? rank < bestRank : rank > bestRank) ? value : best;
  };
  const of = (values: CelValue[]): CelValue => {
    if (values.length === 0) throw new Error(`${name}() was given an empty list`);
    return values.reduce(better);
  };
  return [
    celFunc(name, [listType(DYN)], DYN, (list) => of([...list])),
    celFunc(name, [DYN, DYN], DYN, (...values) => of(values)),
    celFunc(name, [DYN, DYN, DYN], DYN, (...values) => of(values)),
    celFunc(name, [DYN, DYN, DYN, DYN], DYN, (...values) => of(values)),
  ];
}

function decodeBase64(text: string): string {
  const compact = text.replace(/\s/g, "");
  if (!BASE64.test(compact)) throw new Error("base64.decode() was given text that is not base64");
  return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(Buffer.from(compact, "base64"));
}

/** The strings extension, of which three methods can give far more than they are given. */
function boundedStrings(spend: Spend): CelFunc[] {
  const textSize = (value: CelValue): number => stringifyJson(jsonWithin(spend, value)).length;
  const mostBytes: Record<string, (target: CelValue, args: CelValue[]) => number> = {
    replace(target, [from, to]) {
      const text = String(target);
      return text.length + (from === "" ? text.length + 1 : text.split(String(from)).length - 1) * String(to).length;
    },
    join: (list, [separator = ""]) => textSize(list) + (isCelList(list) ? list.size : 0) * String(separator).length,
    format: (text, [values = null]) => String(text).length + textSize(values),
  };
  return strings.map((method) => {
    const estimate = mostBytes[method.name];
    if (!estimate || !method.target) return method;
    return celMethod(
      method.name,
      method.target,
      method.arguments,
      method.result,
      function (this: CelValue, ...args: CelValue[]) {
        spend(estimate(this, args), true);
        const result = method.call(0, this, args) ?? null;
        if (isCelError(result)) throw result;
        return result;
      },
    );
  });
}

function jsonWithin(spend: Spend, value: CelValue): Json {
  return jsonOf(value, (bytes) => spend(bytes, true), 2 * DEFAULT_LIMITS.nesting);
}

export function furtherFunctions(spend: Spend): CelFunc[] {
  const counted = (text: string): string => {
    spend(text.length, true);
    return text;
  };
  return [
    ...boundedStrings(spend),
    ...extremes("min"),
    ...extremes("max"),
    celFunc("get", [DYN, DYN, DYN], DYN, get),
    celFunc("dnsName", [STRING], STRING, dnsName),
    celFunc("sha256", [STRING], STRING, sha256),
    celFunc("base64.encode", [STRING], STRING, (text) => counted(Buffer.from(text).toString("base64"))),
    celFunc("base64.decode", [STRING], STRING, decodeBase64),
    // With sorted keys, the order in which a publisher wrote its data changes nothing.
    celFunc("toJson", [DYN], STRING, (value) => counted(canonicalJson(jsonWithin(spend, value)))),
    celFunc("toYaml", [DYN], STRING, (value) => counted(writeYaml(parseJson(canonicalJson(jsonWithin(spend, value)))))),
  ];
}
