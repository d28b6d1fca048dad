// `plan --to` as a pull request's comment. Whatever a rule or an event may have written stands in a fenced block, where no
// host renders markup, follows a link or notifies a person.
import { sep } from "node:path";
import { shortened } from "../../shared/helpers/shorten.ts";
import { counted } from "../../shared/model/counted.ts";
import type { PlannedChange, Preview } from "../../shared/model/operations.ts";
import { printable } from "../output.ts";
import { approvalLines, clusterChangeText, problemText } from "./common.ts";
import { decisionText } from "./plan.ts";
import { fateOf, fieldLines, noChangeText, PARTIAL, warningsOf } from "./preview.ts";

/** GitHub takes 65,536 characters. Counting bytes errs on the safe side, and the rest is for a line that a job adds. */
const MOST_BYTES = 64_000;
/** For a section's title, its fences, and the line that counts what it leaves out. */
const FRAME_BYTES = 250;
/** Of each section but the last, so that the diffs have room. */
const SECTION_BYTES = 6000;
const MOST_ENTRY_LINES = 60;
const MOST_FIELD_CHARACTERS = 500;
const TITLE = "### fairlead plan";
const FENCE = "```";
const GRAVEST_FIRST = ["refused", "conflict", "deleted", "released", "held up", "unchecked", "changed", "created"];

interface Section {
  title: string;
  language: "text" | "diff";
  /** Each is shown whole, or left out. */
  entries: string[][];
}

/** Paths below `folder` are shown from there. */
export function previewMarkdown(preview: Preview, folder: string): string {
  const { errors, holds, clusters = [], effects = [], decisions, changes } = preview;
  const list = (title: string, entries: string[][]): Section => ({ title, language: "text", entries });
  const nearby = (message: string): string => message.replaceAll(folder + sep, "");
  const sections: Section[] = [
    list(
      "Errors",
      errors.map(({ rule, message }) => [`${rule}: ${nearby(message)}`]),
    ),
    list("Would wait for `fairlead approve`", holds.map(approvalLines)),
    list(
      "Clusters",
      clusters.map((change) => [`${change.cluster}: ${clusterChangeText(change)}`]),
    ),
    list(
      "Other effects",
      effects.map(({ rule, subject, note }) => [`${rule} for "${subject}": ${note}`]),
    ),
    list(
      "Events",
      decisions.map((decision) => [decisionText(decision)]),
    ),
    list(
      "Warnings",
      warningsOf(preview).map((warning) => [problemText(warning)]),
    ),
    { title: "Objects", language: "diff", entries: diffsOf(changes) },
  ];

  const parts = [TITLE, summaryOf(preview), ...(preview.partial ? [PARTIAL] : [])];
  for (const section of sections.filter(({ entries }) => entries.length > 0)) {
    const left = MOST_BYTES - Buffer.byteLength(parts.join("\n\n"));
    parts.push(...sectionParts(section, section.language === "diff" ? left : SECTION_BYTES));
  }
  return `${parts.join("\n\n")}\n`;
}

/** For a plan that could not be made at all. */
export function failureMarkdown(message: string, folder: string): string {
  const entries = message
    .replaceAll(folder + sep, "")
    .split("\n")
    .map((line) => [line]);
  const errors = sectionParts({ title: "Errors", language: "text", entries }, SECTION_BYTES);
  return `${[TITLE, "**No plan could be made.**", ...errors].join("\n\n")}\n`;
}

/** It has only numbers and words of our own. */
function summaryOf(preview: Preview): string {
  const { changes, holds, errors, partial } = preview;
  const counts = GRAVEST_FIRST.map(
    (fate) => [fate, changes.filter((change) => fateOf(change) === fate).length] as const,
  );
  const fates = counts.flatMap(([fate, count]) => (count > 0 ? [`${count} ${fate}`] : [])).join(", ");
  const clusters = counted(new Set(changes.map(({ cluster }) => cluster)).size, "cluster");
  return [
    errors.length > 0 && `**${counted(errors.length, "error")}.**`,
    changes.length > 0 && `${partial ? "At least " : ""}${counted(changes.length, "object")} in ${clusters}: ${fates}.`,
    changes.length + errors.length === 0 && !partial && noChangeText(preview),
    holds.length > 0 && `**${counted(holds.length, "change")} would wait for approval.**`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** One for each object, which is shown once for all the clusters where it changes alike. */
function diffsOf(changes: PlannedChange[]): string[][] {
  const alike = new Map<string, { change: PlannedChange; fields: string[]; clusters: string[] }>();
  for (const change of changes) {
    const fields = change.fields.flatMap(fieldLines);
    const key = JSON.stringify([change.object, fateOf(change), change.rule, change.subject, fields]);
    if (!alike.get(key)?.clusters.push(change.cluster)) alike.set(key, { change, fields, clusters: [change.cluster] });
  }
  const gravity = ({ change }: { change: PlannedChange }): number => GRAVEST_FIRST.indexOf(fateOf(change));
  return [...alike.values()]
    .sort((a, b) => gravity(a) - gravity(b))
    .map(({ change, fields, clusters }) => {
      const where =
        clusters.length > 3
          ? `${clusters.slice(0, 3).join(", ")} and ${clusters.length - 3} more`
          : clusters.join(", ");
      const heading = `@@ ${change.object} would be ${fateOf(change)} in ${where} (${change.rule} for "${change.subject}") @@`;
      // A line break in a name would pass for a line of the diff.
      return [heading, ...fields.map(cutShort)].map((line) => line.replaceAll("\n", "\\n"));
    });
}

function cutShort(line: string): string {
  const more = line.length - MOST_FIELD_CHARACTERS;
  return more > 0 ? `${line.slice(0, MOST_FIELD_CHARACTERS)}[... ${counted(more, "more character")}]` : line;
}

function sectionParts({ title, language, entries }: Section, mostBytes: number): string[] {
  let room = mostBytes - FRAME_BYTES;
  const shown: string[] = [];
  for (const entry of entries) {
    const text = fenceable(entry);
    const bytes = Buffer.byteLength(text) + 1;
    if (bytes > room) continue;
    room -= bytes;
    shown.push(text);
  }
  const left = entries.length - shown.length;
  return [
    `#### ${title}`,
    ...(shown.length > 0 ? [[FENCE + language, ...shown, FENCE].join("\n")] : []),
    ...(left > 0 ? [`${left} more did not fit into a comment. \`-o text\` prints them all.`] : []),
  ];
}

/** A fence is one only with less than four spaces before it, so a line that starts like one is moved out of reach. */
function fenceable(entry: string[]): string {
  const lines = shortened(printable(entry.join("\n"))).split("\n");
  const more = lines.length - MOST_ENTRY_LINES;
  const kept = more > 0 ? [...lines.slice(0, MOST_ENTRY_LINES), `[... ${counted(more, "more line")}]`] : lines;
  return kept.map((line) => line.replace(/^\s*(?=```)/, "    > ")).join("\n");
}
