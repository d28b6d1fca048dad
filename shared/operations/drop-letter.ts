import type { Context } from "../engine/context.ts";
import { withoutNewestEvent } from "../engine/evaluate/advance.ts";
import { commitInstance } from "../engine/evaluate/commit.ts";
import { askForReport } from "../engine/management/report.ts";
import { instanceLetterId, isStanding } from "../engine/store/letters.ts";
import type { DeadLetter } from "../engine/store/records.ts";
import type { Stored } from "../engine/store/table.ts";
import { instanceId, KEYS } from "../engine/store/tables.ts";
import { LEFT_BY_DROP } from "../model/letters.ts";
import type { LetterOutcome } from "../model/operations.ts";
import { nameOfLetter, summaryOf } from "./letters.ts";

const DROPPED = { code: "Dropped", message: "its dead letter was dropped" };

export async function dropLetter(ctx: Context, stored: Stored<DeadLetter>): Promise<Omit<LetterOutcome, "id">> {
  const left = await giveUp(ctx, stored.value);
  await ctx.tables.letters.remove(stored.key);
  if (stored.value.step === "notify") await askForReport(ctx, stored.value.rule);
  return { outcome: "dropped", message: `Dropped the letter of ${nameOfLetter(ctx, stored.value)}. ${left}` };
}

/** Does what a drop asks beside removing the letter, and says what is left. */
async function giveUp(ctx: Context, letter: DeadLetter): Promise<string> {
  if (letter.step === "decode") return "The message is gone for good.";
  if (letter.step === "notify") return LEFT_BY_DROP.notify;
  if (letter.step === "sweep")
    return letter.task.type === "observe" ? "The edit will be weighed again." : "That work is left undone.";
  const undone = letter.step === "evaluate" && letter.identity.ordered && (await undoEvent(ctx, letter));
  if (undone) return undone;
  if (!(await isStanding(ctx, letter))) return "Nothing else changes.";

  const { id, rule, reason } = letter;
  const { cluster = "", eventId } = summaryOf(letter);
  const generation = letter.step === "deliver" ? letter.generation : undefined;
  const dropped = { id, rule, cluster, message: reason.message, eventId, generation };
  await ctx.tables.dropped.set(dropped, { expiresAt: ctx.now() + ctx.settings.letterMs });
  const what = letter.step === "deliver" ? "delivery" : "instance";
  return `The ${what} stays failed, and its objects stay as they are. Once the cause is gone, Retry on the rule ("fairlead retry") is the way on.`;
}

/** Takes the instance back to the last event that worked, and says so. Undefined where there is no way back. */
async function undoEvent(ctx: Context, letter: DeadLetter & { step: "evaluate" }): Promise<string | undefined> {
  const { id, rule, identity } = letter;
  for (;;) {
    const row = await ctx.tables.instances.get(KEYS.instance(rule, instanceId(rule, identity)));
    if (row?.value.status !== "failed" || instanceLetterId(row.value) !== id) return undefined;
    const next = withoutNewestEvent(row.value, DROPPED, ctx.now());
    if (!next) return undefined;
    if (!(await commitInstance(ctx, row, next))) continue;
    return next.wanted
      ? "The instance goes back to its last event that worked."
      : "The instance never had an event that worked, so it ends.";
  }
}
