// How the console and the command line name, choose and group dead letters.
import type { DeadLetterReport } from "./operations.ts";
import type { Page } from "./views/routes.ts";

const LONGEST_SUBJECT = 80;

export const LETTER_STEPS: DeadLetterReport["step"][] = ["decode", "evaluate", "deliver", "sweep", "notify"];

/** A letter passes if it agrees with every field that is given. */
export interface LetterFilter {
  /** With or without its kind. */
  rule?: string | undefined;
  /** With or without its namespace. */
  cluster?: string | undefined;
  step?: string | undefined;
  cause?: string | undefined;
  /** Part of the subject, the reason, the event's id or the letter's id, in any case. */
  text?: string | undefined;
}

/** The letters of one cause, the newest first. */
export type Cause = [DeadLetterReport, ...DeadLetterReport[]];

/** What a person knows a letter by, to stand within a sentence. */
export function letterName({ step, rule, cluster, subject = "" }: DeadLetterReport): string {
  if (step === "decode") return "a message that could not be handled";
  if (step === "sweep") return `work${rule ? ` of ${rule}` : ""} that ran out of time`;
  const short = subject.length > LONGEST_SUBJECT ? `${subject.slice(0, LONGEST_SUBJECT)}…` : subject;
  if (step === "notify") return `a message of ${rule}${short && ` about "${short}"`}`;
  return `${rule}${short && ` for "${short}"`}${cluster ? ` in ${cluster.replace(/^default\//, "")}` : ""}`;
}

/** What dropping a letter of each step leaves behind. */
export const LEFT_BY_DROP: Record<DeadLetterReport["step"], string> = {
  decode: "A message that could not be handled is gone for good.",
  evaluate:
    "An instance goes back to its last event that worked, if it has one. " +
    "That of a watched resource stays failed until the rule or the resource is mended.",
  deliver: "A delivery stays failed, and the cluster keeps what it has. Retry on its rule or cluster tries it again.",
  sweep: "Work that ran out of time is left undone, but an edit that could not be weighed is weighed again.",
  notify: "The receiver is never sent that notice. It is still sent later ones.",
};

/** Every letter, the newest first. The store keeps letters by id, so only the last page settles the order. */
export async function readLetters(
  pageAt: (cursor: string | undefined) => Promise<Page<DeadLetterReport>>,
): Promise<DeadLetterReport[]> {
  const letters: DeadLetterReport[] = [];
  let cursor: string | undefined;
  do {
    const page = await pageAt(cursor);
    letters.push(...page.items);
    cursor = page.cursor;
  } while (cursor !== undefined);
  return letters.sort((a, b) => a.at - b.at).reverse();
}

export function filterLetters(letters: DeadLetterReport[], filter: LetterFilter): DeadLetterReport[] {
  const isNamed = (key: string | undefined, name: string | undefined): boolean =>
    name === undefined || key === name || key?.endsWith(`/${name}`) === true;
  const text = filter.text?.toLowerCase() ?? "";
  return letters.filter(
    ({ id, step, cause, rule, cluster, subject, eventId, reason }) =>
      isNamed(rule, filter.rule) &&
      isNamed(cluster, filter.cluster) &&
      step === (filter.step ?? step) &&
      cause === (filter.cause ?? cause) &&
      [id, subject, eventId, reason.message].some((each) => each?.toLowerCase().includes(text)),
  );
}

/** The letters keep their order, and so the cause with the newest letter comes first. */
export function groupByCause(letters: DeadLetterReport[]): Cause[] {
  const causes = new Map<string, Cause>();
  for (const letter of letters) if (!causes.get(letter.cause)?.push(letter)) causes.set(letter.cause, [letter]);
  return [...causes.values()];
}
