import { dirname, resolve } from "node:path";
import { readText } from "../../shared/adapters/files/read.ts";
import { readDocuments } from "../../shared/engine/catalog/documents.ts";
import { problemCollector, RULE_TEST } from "../../shared/engine/catalog/revision.ts";
import type { Document } from "../../shared/model/document.ts";
import type { CloudEvent } from "../../shared/model/event.ts";
import { EventError } from "../../shared/model/event-check.ts";
import { type Hidden, withoutHidden } from "../../shared/model/hidden.ts";
import { at, type Json, stringifyJson } from "../../shared/model/json.ts";
import type { Limits } from "../../shared/model/limits.ts";
import { errorsOf, type Location, messageOf, type Problem } from "../../shared/model/problem.ts";
import { resolveName } from "../../shared/operations/reports.ts";
import { checkSpec } from "../../shared/schema/check.ts";
import { readCatalogFiles } from "../../shared/system/files.ts";
import { planOffline } from "../../shared/system/offline.ts";
import { eventFrom, readValues } from "../input.ts";
import { planTimeOf } from "../plan-time.ts";
import { rehearse } from "../saved-bodies.ts";
import { problemText } from "../text/common.ts";
import { laterText } from "../text/plan.ts";
import { compare } from "./compare.ts";
import { compileWithGiven } from "./given.ts";
import { type RuleTest, ruleTestSchema } from "./schema.ts";

export interface TestResult {
  name: string;
  location: Location;
  passed: boolean;
  /** What differs, and what happened to each event. */
  report: string[];
}

interface Options {
  limits: Limits;
  reveal: boolean;
}

/** Runs every RuleTest at these paths. `problems` are the files that could not be read. */
export async function runRuleTests(
  paths: string[],
  options: Options,
): Promise<{ tests: TestResult[]; problems: Problem[] }> {
  const read = await readCatalogFiles(paths, options.limits, true);
  const { problems, report } = problemCollector();
  const tests: TestResult[] = [];
  for (const file of read.files) {
    const onlyTests = /\.test\.ya?ml$/i.test(file.path);
    if (!onlyTests && !file.text.includes(RULE_TEST.kind)) continue;
    for (const document of readDocuments(file, options.limits, report)) {
      const { apiVersion, kind, name } = document.ref;
      if (apiVersion === RULE_TEST.apiVersion && kind === RULE_TEST.kind) {
        const lines = await runOne(document, options).catch((error: unknown) => [messageOf(error)]);
        tests.push({ name, location: document.locate([]), passed: lines.length === 0, report: lines });
      } else if (onlyTests) {
        const message = `a test file holds only ${RULE_TEST.kind} of ${RULE_TEST.apiVersion}; other objects go under spec.given`;
        report.error("UnknownKind", document.locate(["kind"]), message);
      }
    }
  }
  return { tests, problems: [...read.problems, ...problems] };
}

async function runOne(document: Document, { limits, reveal }: Options): Promise<string[]> {
  const { problems, report } = problemCollector();
  const spec = checkSpec(document, ruleTestSchema, report);
  if (!spec || problems.length > 0) return problems.map(problemText);

  const { file } = document.locate([]);
  const beside = (path: string): string => resolve(dirname(file), path);
  const revision = await compileWithGiven(spec.rules.map(beside), { file, given: spec.given }, limits);
  const broken = errorsOf(revision.problems);
  if (broken.length > 0) return broken.map(problemText);

  const time = spec.at === undefined ? undefined : planTimeOf(spec.at);
  const events: CloudEvent[] = [];
  const refusals: { rule: string; message: string }[] = [];
  for (const [index, step] of spec.events.entries()) {
    const written = at(document.object, "spec", "events", index);
    const { webhook, bodyFile, headers = {} } = step;
    if (webhook) {
      const body = bodyFile ? await readText(beside(bodyFile)) : bodyText(at(written, "body") ?? null);
      try {
        events.push(...rehearse(revision, { webhook, body, headers }, time));
      } catch (error) {
        if (!(error instanceof EventError)) throw error;
        refusals.push({ rule: `Webhook/${webhook}`, message: error.message });
      }
      continue;
    }
    const cluster = resolveName("cluster", step.cluster, [...revision.clusters.keys()]);
    const resource = Boolean(step.resource ?? step.resourceFile);
    for (const value of await valuesOf(step, written, beside, limits)) {
      const number = events.length + 1;
      const whole = step.event ? { specversion: "1.0", id: `event-${number}`, ...(value as object) } : value;
      events.push(
        eventFrom(whole, { ...step, where: `spec.events[${index}]`, resource, number, cluster, at: time }, limits),
      );
    }
  }

  const hidden: Hidden[] = [];
  const plan = await planOffline(revision, events, {
    limits,
    reveal: true,
    at: time,
    pinned: spec.generated,
    onHidden: (each) => hidden.push(each),
  });
  const lines = compare(spec.expect, { ...plan, errors: [...refusals, ...plan.errors] }, reveal);
  if (lines.length === 0) return [];
  const story = [
    ...plan.warnings.filter(({ code }) => code !== "Unanchored").map((warning) => `  ${problemText(warning)}`),
    ...plan.decisions.map(({ event, rule, action, reason }) => `  ${event}: ${rule}: ${action}: ${reason}`),
    ...(plan.later ?? []).map((later) => `  ${laterText(later)}`),
    ...plan.misses.map(({ event, rule, reason }) => `  ${event}: ${rule}: no match: ${reason}`),
  ];
  return withoutHidden([...lines, "what happened:", ...story], reveal ? undefined : hidden.flat());
}

/** A text is the body itself, such as a form. */
function bodyText(body: Json): string {
  return typeof body === "string" ? body : stringifyJson(body);
}

/** An inline value is taken as it was written, since checking the spec has dropped its nulls. */
async function valuesOf(
  step: RuleTest["events"][number],
  written: Json | undefined,
  beside: (path: string) => string,
  limits: Limits,
): Promise<Json[]> {
  const file = step.eventFile ?? step.resourceFile;
  return file ? readValues(beside(file), limits) : [at(written, step.event ? "event" : "resource") as Json];
}
