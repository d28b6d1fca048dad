import { counted } from "../../shared/model/counted.ts";
import { outputLines } from "../../shared/model/explanation.ts";
import type { Json } from "../../shared/model/json.ts";
import { isClusterKey } from "../../shared/model/target.ts";
import type { Plan } from "../../shared/operations/plan.ts";
import type { LaterDecision } from "../../shared/operations/plan-clock.ts";
import { problemText } from "./common.ts";
import { origin } from "./origin.ts";

/** These warnings end in a document to paste, which must not be commented out. */
const PASTED = new Set(["NoCluster", "NotRead"]);
/** Of the rules that passed by an event which no rule took. */
const MOST_MISSES = 5;

/** What is printed only on request. */
interface Shown {
  profiles: boolean;
  misses: boolean;
}

/** All that is not a manifest is a comment, so that the output is itself YAML. */
export function planLines(plan: Plan, shown: Shown, writeYaml: (value: Json) => string): string[] {
  const comments = [
    summaryOf(plan),
    ...plan.errors.map(({ rule, message }) => `error: ${rule}: ${message}`),
    ...plan.warnings.filter(({ code }) => code !== "Unanchored" && !PASTED.has(code)).map(problemText),
    ...plan.decisions.map(decisionText),
    ...(plan.later ?? []).map(laterText),
    ...(plan.outputs ?? []).flatMap(({ rule, subject, cluster, outputs }) =>
      outputLines(outputs).map((line) => `${rule} for "${subject}" in ${cluster}: ${line}`),
    ),
    ...(plan.notifications ?? []).map(
      ({ notification, type, rule, subject }) => `${notification}: ${type}: ${rule} for "${subject}"`,
    ),
    ...(shown.misses ? plan.misses.map(missText) : unmatchedLines(plan)),
    ...plan.findings.map(
      ({ rule, subject, matched, reason }) => `${rule}: ${subject}: ${matched ? "match" : "no match"}: ${reason}`,
    ),
    ...plan.commits.map(({ rule, repository, branch, requestInto, diff }) => {
      const request = requestInto ? `, for a pull request into ${requestInto}` : "";
      return `${rule}: a commit to ${branch} of ${repository}${request}:\n${diff.trimEnd()}`;
    }),
    ...plan.effects.flatMap(({ rule, target, notes }) => notes.map((note) => `${rule}: ${target}: ${note}`)),
  ];
  const document = (comment: string, value: Json): string => `---\n# ${comment}\n${writeYaml(value).trimEnd()}`;
  return [
    ...comments.flatMap((comment) => comment.split("\n")).map((line) => `# ${line}`),
    ...plan.warnings.filter(({ code }) => PASTED.has(code)).map((warning) => `# ${problemText(warning)}`),
    ...plan.objects.map(({ cluster, object }) => document(`In ${cluster}`, object)),
    ...(shown.profiles ? plan.profiles.map((profile) => document("A profile", profile)) : []),
    ...(shown.profiles ? plan.referenced.map((object) => document("A profile refers to this", object)) : []),
  ];
}

export function decisionText({ event, rule, cluster, action, reason }: Plan["decisions"][number]): string {
  return `Event ${event}: ${rule}${origin(cluster)}: ${action}: ${reason}`;
}

/** Such as "3 objects in 2 clusters". */
export function objectsIn(objects: { cluster: string }[]): string {
  const clusters = [...new Set(objects.map(({ cluster }) => cluster))];
  const several = counted(clusters.length, clusters.every(isClusterKey) ? "cluster" : "target");
  return `${counted(objects.length, "object")} in ${clusters.length === 1 ? clusters[0] : several}`;
}

function summaryOf(plan: Plan): string {
  const { objects, commits, effects, errors } = plan;
  const unmatched = unmatchedEvents(plan).length;
  const parts = [
    objects.length > 0 ? objectsIn(objects) : "no objects",
    commits.length > 0 && counted(commits.length, "commit"),
    effects.length > 0 && `${counted(effects.length, "effect")} outside the clusters`,
    unmatched > 0 && `${counted(unmatched, "event")} that no rule takes`,
    errors.length > 0 && counted(errors.length, "error"),
  ];
  return `Plan: ${parts.filter(Boolean).join("; ")}.`;
}

function unmatchedEvents({ decisions, misses }: Plan): string[] {
  const taken = new Set(decisions.map(({ event }) => event));
  return [...new Set(misses.map(({ event }) => event))].filter((event) => !taken.has(event));
}

/** Why the rules passed an event by is of interest only where all of them did. */
function unmatchedLines(plan: Plan): string[] {
  return unmatchedEvents(plan).flatMap((event) => {
    const misses = plan.misses.filter((miss) => miss.event === event);
    const more = misses.length - MOST_MISSES;
    const rest = more > 0 ? [`Event ${event}: --all lists ${counted(more, "more rule")}`] : [];
    return [...misses.slice(0, MOST_MISSES).map(missText), ...rest];
  });
}

function missText({ event, rule, reason }: Plan["misses"][number]): string {
  return `Event ${event}: ${rule}: no match: ${reason}`;
}

export function laterText({ at, rule, subject, action, reason }: LaterDecision): string {
  return `By ${at}: ${rule} for "${subject}": ${action}: ${reason}`;
}
