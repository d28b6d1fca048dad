import { didYouMean } from "../../shared/helpers/suggest.ts";
import { at, isObject, type Json, type Path, stringifyJson } from "../../shared/model/json.ts";
import { MASK } from "../../shared/model/mask.ts";
import { objectKey, refOf, withEncodedData } from "../../shared/model/objects.ts";
import type { Plan } from "../../shared/operations/plan.ts";
import { formatPath } from "../../shared/schema/check.ts";
import type { RuleTest } from "./schema.ts";

/** How a plan, made with its secrets showing, differs from what a test expects. No line means that the test passes. */
export function compare(expected: RuleTest["expect"], plan: Plan, reveal: boolean): string[] {
  return [
    ...compareErrors(expected.errors, plan),
    ...compareActions(expected.actions, plan),
    ...compareNotifications(expected.notifications, plan),
    ...compareObjects(expected.objects, plan, reveal),
  ];
}

function compareErrors(expected: string[], { errors }: Plan): string[] {
  const found = errors.map(({ rule, message }) => `${rule}: ${message}`);
  return [
    ...expected
      .filter((part) => !found.some((error) => error.includes(part)))
      .map((part) => `no error contains "${part}"`),
    ...found
      .filter((error) => !expected.some((part) => error.includes(part)))
      .map((error) => `unexpected error: ${error}`),
  ];
}

function compareActions(expected: string[] | undefined, { decisions }: Plan): string[] {
  const actions = decisions.map(({ action }) => action);
  if (!expected || expected.join() === actions.join()) return [];
  return ["the actions differ:", `  - ${expected.join(", ") || "none"}`, `  + ${actions.join(", ") || "none"}`];
}

/** An entry that names no Notification stands for all that would be told so. */
function compareNotifications(expected: RuleTest["expect"]["notifications"], plan: Plan): string[] {
  const unclaimed = new Set(plan.notifications);
  const missing = (expected ?? []).filter(({ type, subject, notification: name }) => {
    const found = (plan.notifications ?? []).filter(
      (each) =>
        each.type === type && each.subject === subject && (!name || `/${each.notification}`.endsWith(`/${name}`)),
    );
    for (const each of found) unclaimed.delete(each);
    return found.length === 0;
  });
  return [
    ...missing.map(({ type, subject }) => `missing notification: ${type} for "${subject}"`),
    ...(expected ? [...unclaimed] : []).map(
      ({ notification, type, subject }) => `unexpected notification: ${type} for "${subject}" from ${notification}`,
    ),
  ];
}

function compareObjects(expected: RuleTest["expect"]["objects"], plan: Plan, reveal: boolean): string[] {
  const actual = plan.objects.map((each) => ({ ...each, key: objectKey(refOf(each.object)) }));
  const unclaimed = new Set(actual);
  const lines: string[] = [];
  for (const { cluster, object, partial } of expected) {
    const key = objectKey(refOf(object));
    const there = actual.filter(
      (each) => cluster === undefined || each.cluster === cluster || each.cluster === `default/${cluster}`,
    );
    const found = there.filter((each) => each.key === key);
    if (found.length === 0) {
      lines.push(
        `missing: ${key}${cluster ? ` in ${cluster}` : ""}${didYouMean(
          key,
          there.map((each) => each.key),
        )}`,
      );
    }
    for (const each of found) {
      unclaimed.delete(each);
      const show = (value: Json): string => (each.secret && !reveal ? MASK : stringifyJson(value));
      const changes = [...differences(withEncodedData(object), withEncodedData(each.object), partial, [])].flatMap(
        ({ path, wanted, got }) => [
          ...(wanted === undefined ? [] : [`  - ${formatPath(path)}: ${show(wanted)}`]),
          ...(got === undefined ? [] : [`  + ${formatPath(path)}: ${show(got)}`]),
        ],
      );
      if (changes.length > 0) lines.push(`${key} in ${each.cluster} differs:`, ...changes);
    }
  }
  return [...lines, ...[...unclaimed].map(({ key, cluster }) => `unexpected: ${key} in ${cluster}`)];
}

/** Null is the same as absent. With `partial`, maps may hold more than is expected. */
function* differences(
  wanted: Json | undefined,
  got: Json | undefined,
  partial: boolean,
  path: Path,
): Iterable<{ path: Path; wanted: Json | undefined; got: Json | undefined }> {
  let steps: Path;
  if (isObject(wanted) && isObject(got))
    steps = [...new Set([...Object.keys(wanted), ...(partial ? [] : Object.keys(got))])];
  else if (Array.isArray(wanted) && Array.isArray(got)) steps = [...(wanted.length > got.length ? wanted : got).keys()];
  else return wanted === got ? undefined : yield { path, wanted, got };
  for (const step of steps)
    yield* differences(at(wanted, step) ?? undefined, at(got, step) ?? undefined, partial, [...path, step]);
}
