// `when.event` and `until.event`: which events they take, and why they pass the others by.

import type { Tree } from "../../content/expressions/tree.ts";
import { nearMiss } from "../../helpers/suggest.ts";
import { ATTRIBUTES, type Criteria, matchesCriteria } from "../../match/criteria.ts";
import { compilePattern } from "../../match/pattern.ts";
import { type Attributes, attributesOf, type CloudEvent } from "../../model/event.ts";
import { hashOf } from "../../model/hash.ts";
import type { Reason } from "../../model/problem.ts";
import type { Source } from "../../model/source.ts";
import type { Fields } from "./fields.ts";
import type { EventMatch } from "./schema.ts";

/** `when.event` or `until.event`, compiled. */
export interface Test {
  field: string;
  match: EventMatch;
  patterns: Partial<Attributes>;
  criteria: Criteria;
  condition: Tree | undefined;
}

export interface EventTests {
  when: Test;
  until: Test | undefined;
}

export function compileEventTests(fields: Fields): EventTests | undefined {
  const compile = (field: "when" | "until", match: EventMatch): Test => {
    const path = ["spec", field, "event"];
    if (Object.keys(match).length === 0)
      fields.refuse(path, 'it would match every event; name a type, or write type: "*" if that is meant');
    const patterns = Object.fromEntries(
      ATTRIBUTES.flatMap((name) => (match[name] ? [[name, patternOf([match[name]].flat())]] : [])),
    );
    const criteria = Object.fromEntries(
      Object.entries(patterns).map(([name, pattern]) => [name, compilePattern(pattern)]),
    );
    return {
      field: `${field}.event`,
      match,
      patterns,
      criteria,
      condition: fields.condition([...path, "if"], ["event"]),
    };
  };
  const { when, until } = fields.spec;
  return when?.event && { when: compile("when", when.event), until: until?.event && compile("until", until.event) };
}

/** Texts that are matched whole, with `*` for anything, as one regular expression. The index is fastest without a wildcard. */
function patternOf(texts: string[]): string {
  const alternatives = texts.map((text) => {
    const pieces = text.split(/\*+/).map((piece) => piece.replace(/[\\^$.|?+()[\]{}]/g, "\\$&"));
    return `^${pieces.join(".*")}$`.replace(/^\^\.\*(?!\$$)/, "").replace(/\.\*\$$/, ".*");
  });
  return alternatives.join("|");
}

/** An event from NATS may also be named by its subscription, as it is in the index. */
export function fits({ criteria }: Test, event: CloudEvent): boolean {
  const attributes = attributesOf(event);
  const { fairleadsubscription: channel } = event;
  return (
    matchesCriteria(criteria, attributes) ||
    (typeof channel === "string" && matchesCriteria(criteria, { ...attributes, channel }))
  );
}

export function sourceOf(rule: string, { when, until }: EventTests): Source {
  const tests = until ? [when, until] : [when];
  const messages = tests.map(({ patterns }) => patterns);
  const missOfEvent = (attributes: Attributes): Reason => {
    const misses = tests.flatMap((test) => missOf(test, attributes) ?? []);
    const slip = misses.find(({ advice }) => advice);
    const message = slip ? `${slip.text}; ${slip.advice}` : misses.map(({ text }) => text).join(", and ");
    return { code: "CriteriaMismatch", message };
  };
  return {
    name: rule,
    title: rule,
    revision: hashOf(messages),
    messages,
    queries: [],
    missOfEvent,
    missOf: () => undefined,
  };
}

const MOST_QUOTED = 200;

function missOf(
  { field, match, criteria }: Test,
  attributes: Attributes,
): { text: string; advice: string | undefined } | undefined {
  const name = ATTRIBUTES.find((each) => criteria[each]?.test(attributes[each]) === false);
  if (!name) return undefined;
  const [value, wanted] = [attributes[name], [match[name] ?? []].flat()];
  const found = value === "" ? "has none" : `has ${JSON.stringify(value.slice(0, MOST_QUOTED))}`;
  const text = `${field} wants the ${name} ${wanted.map((each) => JSON.stringify(each)).join(" or ")}, but the event ${found}`;
  if (wanted.some((each) => each.toLowerCase() === value.toLowerCase()))
    return { text, advice: "they differ only in case" };
  if (wanted.some((each) => each.endsWith(".>"))) return { text, advice: 'write "*" for the ">" of NATS' };
  return { text, advice: nearMiss(value, wanted) && "they are nearly the same: is one a typo?" };
}
