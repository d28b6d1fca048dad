import { stampTime } from "../../shared/helpers/stamp.ts";
import { counted } from "../../shared/model/counted.ts";
import type { ObjectChange } from "../../shared/model/destination.ts";
import {
  type DeliveryReport,
  type EventReport,
  type Explanation,
  type HistoryLine,
  type InstanceReport,
  isToldBy,
  isUnrelated,
  outputLines,
  WOULD_MATCH_NOW,
} from "../../shared/model/explanation.ts";
import { timestampOf } from "../../shared/model/kubernetes.ts";
import { refOf } from "../../shared/model/objects.ts";
import { describeSuccessor, type TargetOutcome } from "../../shared/model/outcome.ts";
import type { Reason } from "../../shared/model/problem.ts";
import { indent, reasonText, table } from "./common.ts";
import { origin } from "./origin.ts";

const MOST_LINES = 20;
const CLOSEST_MISSES = 1;

/** With `all`, it has the rules that have nothing to do with the matter too, and the profiles that instances print as. */
export function explanationLines(explanation: Explanation, all = false): string[] {
  const { events, history, cursor, instances, notes, delivery } = explanation;
  // The history has a line for each event, so only the newest is told at length.
  const newest = events.toSorted((a, b) => a.received.localeCompare(b.received)).slice(-1);
  const untold = instances.filter((instance) => all || history.length > 0 || !isToldBy(events, instance));
  return [
    ...notes,
    ...matchLines(explanation, all),
    ...(history.length > 0 ? table([HISTORY_HEADINGS, ...history.map(historyCells)]) : []),
    ...(cursor === undefined ? [] : [`There is more, which is older: add --cursor ${cursor}`]),
    ...(history.length > 0 && !all ? newest : events).flatMap((event) => eventLines(event, all)),
    ...untold.flatMap((instance) => instanceLines(instance, all || delivery === "sveltos")),
  ];
}

function cut(lines: string[], more = 0): string[] {
  const left = Math.max(0, lines.length - MOST_LINES) + more;
  return left === 0 ? lines : [...lines.slice(0, MOST_LINES), `... and ${left} more (see -o json)`];
}

function because(reason: Reason | undefined): string {
  return reason ? `: ${reasonText(reason)}` : "";
}

function passedBy(count: number): string[] {
  return count > 0 ? [`${counted(count, "other rule")} passed it by; --all says why.`] : [];
}

const HISTORY_HEADINGS = ["TIME", "EVENT", "WHAT", "RESULT"];

function historyCells(line: HistoryLine): string[] {
  if ("arrival" in line) return [timestampOf(line.at), line.arrival.id, line.arrival.type, line.arrival.result];
  const { what, rule, cluster, reason } = line.change;
  return [
    timestampOf(line.at),
    "-",
    `${rule}${origin(cluster)}`,
    what === "edited" ? what : `${what}${because(reason)}`,
  ];
}

function matchLines({ matches }: Explanation, all: boolean): string[] {
  // A rule that watches the object's kind and turns it down is the answer to "why not". Any other is beside the point.
  const shown = matches.filter(({ reason }) => all || !isUnrelated(reason));
  const others = new Set(matches.filter((match) => !shown.includes(match)).map(({ rule }) => rule));
  return [
    ...shown.map(({ cluster, rule, reason }) => `${cluster}: ${rule ? `${rule}: ` : ""}${reasonText(reason)}`),
    ...passedBy(others.size),
  ];
}

function eventLines(event: EventReport, all: boolean): string[] {
  const { attributes, received, result, duplicates, notes, decisions, misses } = event;
  const shown = ["type", "source", "subject", "channel", "cluster"].filter((name) => attributes[name] !== undefined);
  const late = misses.filter(({ reason }) => reason.code === WOULD_MATCH_NOW);
  const closest = all ? misses : misses.slice(0, late.length || (decisions.length === 0 ? CLOSEST_MISSES : 0));
  return [
    `Event ${attributes.id}, received ${timestampOf(stampTime(received))}: ${result}`,
    ...indent([
      shown.map((name) => `${name}: ${attributes[name]}`).join(", "),
      ...notes,
      ...(duplicates > 0 ? [`It came again ${counted(duplicates, "time")}: a duplicate changes nothing.`] : []),
      ...decisions.slice(0, MOST_LINES).flatMap(decisionLines),
      ...cut([], Math.max(0, decisions.length - MOST_LINES)),
      ...closest.map(({ rule, reason }) => `${rule}: no match: ${reasonText(reason)}`),
      ...(late.length > 0 ? ['"fairlead replay" with its id runs it again.'] : []),
      ...(result === "unmatched" ? passedBy(misses.length - closest.length) : []),
    ]),
  ];
}

function decisionLines({ rule, cluster, action, reason, outcome }: EventReport["decisions"][number]): string[] {
  const { result, targets, successor } = outcome;
  return [
    `${rule}${origin(cluster)}: ${action}: ${reasonText(reason)}`,
    ...indent([
      ...(outcome.reason ? [`${result}${because(outcome.reason)}`] : []),
      ...targets.flatMap(targetLines),
      ...(successor ? [`${describeSuccessor(result, successor)}, at ${timestampOf(successor.at)}.`] : []),
    ]),
  ];
}

function changeLines(changes: ObjectChange[], isDryRun: boolean): string[] {
  return changes.map(({ object, action }) => `${object} ${isDryRun ? "would be " : ""}${action}`);
}

function targetLines({ cluster, result, reason, changes, moreChanges }: TargetOutcome): string[] {
  return [
    `${cluster}: ${result}${because(reason)}`,
    ...indent(cut(changeLines(changes, result === "dry-run"), moreChanges)),
  ];
}

function instanceLines(instance: InstanceReport, withProfile: boolean): string[] {
  const { rule, subject, cluster, status, phase, reason, profile, deliveries } = instance;
  const rendered = withProfile ? profile.map((object) => `${refOf(object).kind} ${refOf(object).name}`).join(", ") : "";
  return [
    `${rule} for "${subject}"${origin(cluster)} is now ${phase ?? status}: ${reasonText(reason)}`,
    ...indent([...(rendered ? [`rendered as ${rendered}`] : []), ...deliveries.flatMap(deliveryLines)]),
  ];
}

function deliveryLines(delivery: DeliveryReport): string[] {
  const { cluster, status, reason, objects, changes, remarks = [], outputs } = delivery;
  const details = changes.length > 0 ? changeLines(changes, status === "dry-run") : objects;
  return [`${cluster}: ${status}${because(reason)}`, ...indent([...cut(details), ...remarks, ...outputLines(outputs)])];
}
