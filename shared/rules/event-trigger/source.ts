import { tenantOf } from "../../content/tenant.ts";
import { loosenessOf } from "../../match/looseness.ts";
import { compilePattern } from "../../match/messaging.ts";
import { compileResourceSelector } from "../../match/resources.ts";
import type { Document, Report } from "../../model/document.ts";
import type { Attributes } from "../../model/event.ts";
import { hashOf } from "../../model/hash.ts";
import type { JsonObject, Path } from "../../model/json.ts";
import type { Reason } from "../../model/problem.ts";
import type { CompileInput } from "../../model/rule-kind.ts";
import type { Guard, Source } from "../../model/source.ts";
import { checkSpec, formatPath } from "../../schema/check.ts";
import { compileField, runField } from "../../schema/source.ts";
import { compileLuaAggregate } from "../../script/index.ts";
import { findClockRead } from "../../script/lua/clock.ts";
import { eventSourceSchema } from "./schema.ts";

export interface EventSource extends Source {
  collectResources: boolean;
  /** The tenant whose rights it is read with. */
  as: string | undefined;
  /** The index of the first selector that the object matches, or why there is none. */
  select(object: JsonObject, guard: Guard): number | Reason;
  aggregate: ((resources: JsonObject[], secret: boolean, guard: Guard) => JsonObject[]) | undefined;
  /** The text of that script. */
  aggregateText: string | undefined;
}

const CRITERIA = {
  subject: "channel",
  cloudEventSource: "source",
  cloudEventType: "type",
  cloudEventSubject: "subject",
} as const;

export async function compileSource(
  document: Document,
  { limits, report }: CompileInput,
): Promise<EventSource | undefined> {
  const spec = checkSpec(document, eventSourceSchema, report);
  if (!spec) return undefined;
  const { name } = document.ref;
  const tenant = tenantOf(document, report);
  if (tenant === "invalid") return undefined;
  const as = tenant?.user;
  const script = { key: `EventSource/${name}`, revision: hashOf([name, spec, as ?? false]) };

  const messages: Partial<Attributes>[] = [];
  for (const [index, entry] of spec.messagingMatchCriteria.entries()) {
    const patterns: Partial<Attributes> = {};
    for (const field of Object.keys(CRITERIA) as (keyof typeof CRITERIA)[]) {
      const text = entry[field];
      const path = ["spec", "messagingMatchCriteria", index, field];
      const pattern = text && (await compileField(document, path, report, () => compilePattern(text)));
      if (!pattern) continue;
      patterns[CRITERIA[field]] = text;
      const looseness = loosenessOf(pattern);
      if (looseness) report.warn("Unanchored", document.locate(path), `${field} "${text}" ${looseness}`);
    }
    messages.push(patterns);
  }

  const selectors = await Promise.all(
    spec.resourceSelectors.map((selector, index) =>
      compileResourceSelector(selector, ["spec", "resourceSelectors", index], { document, limits, report }),
    ),
  );
  const select: EventSource["select"] = (object, guard) => {
    const misses: Reason[] = [];
    for (const [index, selector] of selectors.entries()) {
      const miss = guard(script, () => selector.missOf(object));
      if (!miss) return index;
      if (selector.query.kind === object.kind || selectors.length === 1) misses.push(miss);
    }
    const text = misses.map(({ message }) => message).join("; or ") || `it selects no ${object.kind}`;
    return { code: misses[0]?.code ?? "OtherKind", message: `EventSource ${name}: ${text}` };
  };

  const path = ["spec", "aggregatedSelection"];
  const lua = spec.aggregatedSelection?.trim() ? spec.aggregatedSelection : undefined;
  const aggregate = lua && (await compileField(document, path, report, () => compileLuaAggregate(lua, limits)));
  warnOfClock(document, path, lua, report);
  for (const [index, { evaluate }] of spec.resourceSelectors.entries()) {
    warnOfClock(document, ["spec", "resourceSelectors", index, "evaluate"], evaluate, report);
  }
  if (selectors.length + messages.length === 0) {
    const message = "this EventSource matches nothing: it needs resourceSelectors or messagingMatchCriteria";
    report.warn("Empty", document.locate(["spec"]), message);
  }
  return {
    name,
    revision: script.revision,
    messages,
    queries: selectors.map(({ query }) => (as ? { ...query, as } : query)),
    collectResources: spec.collectResources,
    as,
    select,
    missOf(object, guard) {
      const selected = select(object, guard);
      return typeof selected === "number" ? undefined : selected;
    },
    aggregateText: lua,
    aggregate: aggregate
      ? (resources, secret, guard) =>
          guard(script, () => runField(document, path, secret, () => aggregate(resources))).resources
      : undefined,
  };
}

function warnOfClock(document: Document, path: Path, script: string | undefined, report: Report): void {
  const read = script && findClockRead(script);
  if (!read) return;
  const message = `${formatPath(path)} reads the clock through ${read.name}, but is not run again as time passes: its answer stands until an object changes. Select by a label or field that something sets at that time`;
  report.warn("ReadsClock", document.locate(path, read.position), message);
}
