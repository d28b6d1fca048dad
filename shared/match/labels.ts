import { didYouMean } from "../helpers/suggest.ts";
import type { Cluster } from "../model/cluster.ts";
import { labelsOf } from "../model/objects.ts";
import type { Reason } from "../model/problem.ts";
import type { Requirement } from "../model/selector.ts";
import { type LabelFilter, type LabelSelector, takesValues } from "./label-schemas.ts";

type Labels = Readonly<Record<string, string>>;

const FILTER_OPERATORS = { Equal: "In", Different: "NotIn", Has: "Exists", DoesNotHave: "DoesNotExist" } as const;

/** A Kubernetes label selector and Sveltos label filters as one list, all of which must hold. */
export function requirementsOf(
  selector: LabelSelector | null | undefined,
  filters: readonly LabelFilter[] = [],
): Requirement[] {
  const requirements: Requirement[] = [];
  for (const [key, value] of Object.entries(selector?.matchLabels ?? {})) {
    requirements.push({ key, operator: "In", values: [value] });
  }
  for (const { key, operator, values } of selector?.matchExpressions ?? []) {
    requirements.push({ key, operator, values: values ?? [] });
  }
  for (const { key, operation, value } of filters) {
    const operator = FILTER_OPERATORS[operation];
    requirements.push({ key, operator, values: takesValues(operator) ? [value ?? ""] : [] });
  }
  return requirements;
}

/** Undefined when the labels satisfy every requirement; else the first that they do not. */
export function matchLabels(requirements: readonly Requirement[], labels: Labels): Reason | undefined {
  for (const requirement of requirements) {
    const value = Object.hasOwn(labels, requirement.key) ? labels[requirement.key] : undefined;
    if (holds(requirement, value)) continue;
    const found =
      value === undefined
        ? `there is no label "${requirement.key}"${didYouMean(requirement.key, Object.keys(labels))}`
        : `found ${requirement.key}=${value}`;
    return { code: "LabelMismatch", message: `the selector wants ${formatRequirement(requirement)}, but ${found}` };
  }
  return undefined;
}

/** The clusters that a selector finds. An empty one finds none. */
export function selectFrom<Known extends Cluster>(
  clusters: Iterable<Known>,
  selector: readonly Requirement[],
): Known[] {
  const passes = ({ object, twin }: Known): boolean =>
    !matchLabels(selector, labelsOf(object)) || (twin !== undefined && !matchLabels(selector, labelsOf(twin)));
  return selector.length === 0 ? [] : [...clusters].filter((cluster) => cluster.selectable && passes(cluster));
}

/** The same among the clusters of one namespace, of which an empty selector finds all. */
export function selectInNamespace<Known extends Cluster>(
  clusters: Iterable<Known>,
  namespace: string,
  selector: readonly Requirement[],
): Known[] {
  const own = [...clusters].filter(({ name, selectable }) => selectable && name.startsWith(`${namespace}/`));
  return selector.length === 0 ? own : selectFrom(own, selector);
}

function holds({ operator, values }: Requirement, value: string | undefined): boolean {
  const present = value !== undefined && (!takesValues(operator) || values.includes(value));
  return present === (operator === "In" || operator === "Exists");
}

/** In the syntax of the API server's `labelSelector` parameter. */
export function formatSelector(requirements: readonly Requirement[]): string {
  return requirements.map(formatRequirement).join(",");
}

function formatRequirement({ key, operator, values }: Requirement): string {
  if (!takesValues(operator)) return operator === "Exists" ? key : `!${key}`;
  if (values.length === 1) return `${key}${operator === "In" ? "=" : "!="}${values[0]}`;
  return `${key} ${operator.toLowerCase()} (${values.join(",")})`;
}

/** Labels that satisfy the requirements, unless these contradict each other. */
export function sampleLabels(requirements: readonly Requirement[]): Record<string, string> {
  const sample = new Map<string, string>();
  for (const { key, operator, values } of requirements) {
    if (operator !== "In" && operator !== "Exists") continue;
    const onKey = requirements.filter((other) => other.key === key);
    const named = onKey.flatMap((other) => other.values);
    // Of more invented values than the requirements name, one is not excluded.
    const candidates = [...named, "true", ...named.map((_, index) => `value-${index + 1}`)];
    const fitting = candidates.find((value) => onKey.every((other) => holds(other, value)));
    sample.set(key, fitting ?? values[0] ?? "true");
  }
  return Object.fromEntries(sample);
}
