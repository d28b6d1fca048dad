// A letter of an instance or a delivery goes only once its failure has ended. Any other comes back if its work fails again.

import type { Context } from "../engine/context.ts";
import { pauseOfRule, whyParked } from "../engine/deliver/parking.ts";
import { targetIn } from "../engine/deliver/render.ts";
import { requestFor, requestReconciles } from "../engine/deliver/requests.ts";
import { type Evaluated, evaluateInstance } from "../engine/evaluate/commit.ts";
import { tryMessage } from "../engine/evaluate/index.ts";
import { entryOf, writeEntry } from "../engine/evaluate/journal.ts";
import { refOfInput } from "../engine/evaluate/terms.ts";
import { sendAgain } from "../engine/notify/give-up.ts";
import { TOMBSTONE_MS } from "../engine/settings.ts";
import { isStanding } from "../engine/store/letters.ts";
import type { DeadLetter, Input } from "../engine/store/records.ts";
import type { Stored } from "../engine/store/table.ts";
import { KEYS } from "../engine/store/tables.ts";
import { addDecision, addTask } from "../engine/sweep/tasks.ts";
import { stampTime } from "../helpers/stamp.ts";
import { EXPIRED } from "../model/decision.ts";
import { isGroup } from "../model/identity.ts";
import type { LetterOutcome } from "../model/operations.ts";
import { findLetter, nameOfLetter } from "./letters.ts";

/** A replay that takes longer is left to `sweep`. */
const PATIENCE_MS = 12_000;

type Verdict = Omit<LetterOutcome, "id">;
type LetterOf<Step extends DeadLetter["step"]> = Extract<DeadLetter, { step: Step }>;

/** The event keeps its stamp, so it still loses to any newer one. */
export async function replayLetter(ctx: Context, stored: Stored<DeadLetter>): Promise<Verdict> {
  const letter = stored.value;
  const replay = new Replay(ctx, stored);
  const refusal = await refusalOf(ctx, letter);
  if (refusal) return { outcome: "refused", message: `Cannot replay ${replay.name}: ${refusal}.` };
  if (await hasLostRule(ctx, letter)) {
    const advice = "Its letter stays: put the rule back and replay it, or drop it.";
    return { outcome: "orphaned", message: `Cannot replay ${replay.name}: the rule has been removed. ${advice}` };
  }
  switch (letter.step) {
    case "decode":
      return replay.message(letter);
    case "evaluate":
      return replay.decision(letter);
    case "deliver":
      return replay.delivery(letter);
    case "sweep":
      return replay.task(letter);
    case "notify":
      return replay.notice(letter);
  }
}

async function refusalOf(ctx: Context, letter: DeadLetter): Promise<string | undefined> {
  if ((await ctx.controls.get()).restoring) return "an import has not ended";
  const isOrdered = letter.step === "evaluate" && letter.identity.ordered;
  const received = letter.step === "decode" ? letter.received : isOrdered ? letter.input?.order.received : undefined;
  return received !== undefined && ctx.now() - stampTime(received) > TOMBSTONE_MS
    ? "the event is older than 30 days, so a Delete that followed it may be forgotten: send it anew"
    : undefined;
}

/** A removed rule still withdraws its objects, but decides on nothing. */
async function hasLostRule({ catalogs }: Context, letter: DeadLetter): Promise<boolean> {
  if (letter.step === "notify") return !(await catalogs.reload())?.bindings.has(letter.rule);
  const decision =
    letter.step === "sweep" ? letter.task.type === "decide" && letter.task : letter.step === "evaluate" && letter;
  return decision && !(await catalogs.reload())?.bindings.has(decision.rule);
}

class Replay {
  readonly name: string;
  readonly #ctx: Context;
  readonly #stored: Stored<DeadLetter>;

  constructor(ctx: Context, stored: Stored<DeadLetter>) {
    this.name = nameOfLetter(ctx, stored.value);
    this.#ctx = ctx;
    this.#stored = stored;
  }

  async message({ id, body, received, reason }: LetterOf<"decode">): Promise<Verdict> {
    const isHandled =
      reason.code !== "OutOfTime" &&
      (await this.#inTime(async (ctx) => (await tryMessage(ctx, { body, received }, {})) === undefined));
    if (!isHandled) {
      await addTask(this.#ctx, `replay/${id}`, { type: "message", body, received });
      await this.#removeLetter();
      return this.#handedOver();
    }
    await this.#removeLetter();
    const newer = await findLetter(this.#ctx, id);
    if (newer) return this.#failedAgain(newer.value);
    return { outcome: "replayed", message: "Replayed the message, and the rules have now decided on its event." };
  }

  async decision(letter: LetterOf<"evaluate">): Promise<Verdict> {
    const { rule, identity } = letter;
    // A resource is judged as it is now, and not as the letter saw it.
    const input = identity.ordered ? letter.input : undefined;
    const evaluated = !isGroup(identity) && (await this.#inTime((ctx) => evaluateInstance(ctx, rule, identity, input)));
    if (!evaluated) {
      if (!input && !(await isStanding(this.#ctx, letter))) return this.#outdated("it no longer fails");
      await addDecision(this.#ctx, rule, identity, input);
      return this.#queued("");
    }
    const { action, reason } = evaluated.decision;
    if (action === "Fail") {
      // An unchanged failure of a resource is not posted again, but its letter should say when it was last tried.
      const renewed = { ...letter, reason, at: this.#ctx.now() };
      await this.#ctx.tables.letters.swap(this.#stored, renewed, {
        expiresAt: renewed.at + this.#ctx.settings.letterMs,
      });
      return this.#failedAgain(renewed);
    }
    if (input) await this.#noteAdmitted(letter, input, evaluated);
    if (action === "Skip" || reason.code === EXPIRED) return this.#outdated(reason.message);
    await this.#removeLetter();
    if (action === "Wait")
      return {
        outcome: "queued",
        message: `Replayed ${this.name}. It now waits, and goes on by itself: ${reason.message}`,
      };
    const pause = await pauseOfRule(this.#ctx, rule);
    const next = pause ? `Nothing is written while ${pause}.` : "Its delivery follows.";
    return { outcome: "replayed", message: `Replayed ${this.name}: the rule decided on ${action}. ${next}` };
  }

  async delivery(letter: LetterOf<"deliver">): Promise<Verdict> {
    const ctx = this.#ctx;
    if (!(await isStanding(ctx, letter))) return this.#outdated("the delivery no longer fails");
    await requestReconciles(ctx, [requestFor(letter, "retry")]);
    const target = targetIn((await ctx.catalogs.current()).revisionOf(letter.rule), letter.cluster);
    const delivery = (await ctx.tables.deliveries.get(KEYS.delivery(letter)))?.value;
    const obstacle = target
      ? (await whyParked(ctx, delivery ?? letter, target))?.reason?.message
      : "the cluster is not in the catalog";
    return this.#queued(obstacle ? ` For now it has to wait: ${obstacle}.` : "");
  }

  async task({ task }: LetterOf<"sweep">): Promise<Verdict> {
    // The letter of an edit that could not be weighed is what keeps that edit from being tried.
    if (task.type === "observe") await this.#removeLetter();
    await addTask(this.#ctx, task.id, task);
    await this.#removeLetter();
    return this.#handedOver();
  }

  async notice(letter: LetterOf<"notify">): Promise<Verdict> {
    await sendAgain(this.#ctx, letter);
    await this.#removeLetter();
    return this.#handedOver();
  }

  /** An event that was turned away has no term in any instance, so only its entry can say that it has got through. */
  async #noteAdmitted({ rule, identity }: LetterOf<"evaluate">, input: Input, evaluated: Evaluated): Promise<void> {
    const entry = await entryOf(this.#ctx, refOfInput(input));
    const turnedAway = entry?.decisions.find(
      (each) => each.rule === rule && each.cluster === identity.cluster && each.action === "Fail" && !each.term,
    );
    if (!entry || !turnedAway) return;
    const { instance, decision, term } = evaluated;
    const admitted = { ...turnedAway, instance, action: decision.action, reason: decision.reason, term: term?.number };
    const decisions = entry.decisions.map((each) => (each === turnedAway ? admitted : each));
    await writeEntry(this.#ctx, { ...entry, decisions }, input.event, entry.received);
  }

  /** Undefined where the work was cut short, which is as harmless as a crash. */
  async #inTime<Result>(work: (ctx: Context) => Promise<Result>): Promise<Result | undefined> {
    const signal = AbortSignal.any([this.#ctx.signal, AbortSignal.timeout(PATIENCE_MS)]);
    try {
      return await work({ ...this.#ctx, signal });
    } catch (error) {
      if (!signal.aborted) throw error;
      return undefined;
    }
  }

  /** A letter that was posted again meanwhile stays. */
  #removeLetter(): Promise<boolean> {
    return this.#ctx.tables.letters.remove(this.#stored);
  }

  async #outdated(why: string): Promise<Verdict> {
    await this.#removeLetter();
    return { outcome: "outdated", message: `Nothing to replay of ${this.name}: ${why}. Its letter is removed.` };
  }

  #failedAgain({ reason }: DeadLetter): Verdict {
    const message = `Replayed ${this.name}, and it failed again, so its letter stays: ${reason.message}`;
    return { outcome: "failed", message };
  }

  #queued(remark: string): Verdict {
    return { outcome: "queued", message: `Trying ${this.name} again. Its letter stays until that works.${remark}` };
  }

  #handedOver(): Verdict {
    return { outcome: "queued", message: `Trying again ${this.name}. If that fails, its letter comes back.` };
  }
}
