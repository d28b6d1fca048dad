// Reads dead letters. `replay-letter.ts` and `drop-letter.ts` act on them.

import type { Context } from "../engine/context.ts";
import { journalAttributes } from "../engine/evaluate/journal.ts";
import { after, FIRST, LAST } from "../engine/store/ranges.ts";
import type { DeadLetter } from "../engine/store/records.ts";
import type { Stored } from "../engine/store/table.ts";
import { KEYS, PARTITIONS } from "../engine/store/tables.ts";
import { resourceChangeOf } from "../model/event.ts";
import { hashOf } from "../model/hash.ts";
import { stringifyJson } from "../model/json.ts";
import { letterName } from "../model/letters.ts";
import { type DeadLetterReport, OperationError } from "../model/operations.ts";
import type { Page } from "../model/views/routes.ts";

const PAGE = 100;
/** Whoever asks for a second page wants them all, in few requests. */
const LATER_PAGE = 500;
/** Within the 6 MB of a function's answer, although one subject can have 1 MiB. */
const PAGE_CHARACTERS = 1024 * 1024;
/** Of a message, only so much is looked at for its cause. */
const TELLING_CHARACTERS = 1000;

/** One more than a page, if there are so many. */
export function firstLetters(ctx: Context, from = FIRST, page = PAGE): Promise<Stored<DeadLetter>[]> {
  return ctx.tables.letters.range(PARTITIONS.letters, { from, to: LAST, limit: page + 1 });
}

/** Pages go by id, which says nothing about age or cause. `readLetters` puts them together. */
export async function pageOfLetters(ctx: Context, cursor: string | undefined): Promise<Page<DeadLetterReport>> {
  const [from, size] = cursor === undefined ? [FIRST, PAGE] : [after(cursor), LATER_PAGE];
  const rows = await firstLetters(ctx, from, size);
  const items: DeadLetterReport[] = [];
  let room = PAGE_CHARACTERS;
  for (const { value } of rows.slice(0, size)) {
    const item = summaryOf(value);
    items.push(item);
    room -= stringifyJson(item).length;
    if (room < 0) break;
  }
  return { items, cursor: rows.length > items.length ? items.at(-1)?.id : undefined };
}

export async function listLetters(ctx: Context): Promise<DeadLetterReport[]> {
  const letters: DeadLetterReport[] = [];
  for await (const { value } of ctx.tables.letters.list(PARTITIONS.letters)) letters.push(summaryOf(value));
  return letters.sort((a, b) => a.at - b.at);
}

export async function showLetter(ctx: Context, id: string): Promise<DeadLetterReport> {
  const letter = (await findLetter(ctx, id))?.value;
  if (!letter) throw new OperationError("NotFound", noLetter(id));
  const { event, secret } = (letter.step === "evaluate" && letter.input) || {};
  // What a parent gives its child may be a whole object, as a resource change may.
  const isChild = letter.step === "evaluate" && letter.identity.parent !== undefined;
  return {
    ...summaryOf(letter),
    event: event && (secret || isChild || resourceChangeOf(event)) ? journalAttributes(event) : event,
  };
}

export async function findLetter(ctx: Context, id: string): Promise<Stored<DeadLetter> | undefined> {
  return /^[0-9a-f]{12,15}$/.test(id) ? ctx.tables.letters.get(KEYS.letter(id)) : undefined;
}

export function noLetter(id: string): string {
  return `there is no dead letter "${id}"`;
}

/** For a message, with the cluster's present name. */
export function nameOfLetter({ catalogs }: Context, letter: DeadLetter): string {
  const summary = summaryOf(letter);
  return letterName({ ...summary, cluster: summary.cluster && catalogs.clusterName(summary.cluster) });
}

/** The text of a message that could not be read is left out: nothing says that it holds no secret. */
export function summaryOf(letter: DeadLetter): DeadLetterReport {
  const { id, step, at, reason } = letter;
  const summary = { id, step, at, reason, ...aboutOf(letter) };
  return { ...summary, cause: causeOf(summary) };
}

function aboutOf(letter: DeadLetter): Pick<DeadLetterReport, "rule" | "cluster" | "subject" | "eventId"> {
  if (letter.step === "decode") return {};
  if (letter.step === "sweep") return "rule" in letter.task ? { rule: letter.task.rule } : {};
  if (letter.step === "notify") {
    const { subject, data } = letter.notice;
    return { rule: letter.rule, cluster: letter.target, subject, eventId: data.event?.id };
  }
  const { cluster, subject } = letter.step === "deliver" ? letter : letter.identity;
  const eventId = letter.step === "deliver" ? letter.eventId : letter.input?.event.id;
  return { rule: letter.rule, cluster, subject, eventId };
}

/** Letters share a cause if their reasons differ only in what they quote: names, values and numbers. */
function causeOf({ step, rule, reason, subject, cluster }: Omit<DeadLetterReport, "cause">): string {
  const own = new Set([subject, cluster?.replace(/.*\//, "")]);
  // A subject that is one word is found below, where it cannot be mistaken for a part of another.
  const message = subject && /[^\w-]/.test(subject) ? reason.message.replaceAll(subject, "*") : reason.message;
  const wording = message
    .slice(0, TELLING_CHARACTERS)
    .replace(/^([A-Z][\w.-]*)\/.*?: /s, "$1: ")
    .replace(/"(?:[^"\\]|\\.)*"?/gs, "*")
    .replace(/[\w@/-]+(?:\.[\w@/-]+)*/g, (word) => (own.has(word) || /[\d@/]/.test(word) ? "*" : word));
  return hashOf([step, rule, reason.code, reason.location, wording]).slice(0, 8);
}
