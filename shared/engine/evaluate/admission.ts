// Lets a role say which instance an event is for, and turn the event away before it can move that instance's order.

import type { Decision } from "../../model/decision.ts";
import { CUT_SHORT, Halt } from "../../model/halt.ts";
import type { Identity } from "../../model/identity.ts";
import type { Admission, Arrival } from "../../model/role.ts";
import { roleOf } from "../catalog/roles.ts";
import type { Context } from "../context.ts";
import { announceTurnedAway } from "../notify/turned-away.ts";
import { RecordingReader } from "../reader/index.ts";
import { postLetter, turnedAwayLetterId } from "../store/letters.ts";
import type { Input, Instance, Order } from "../store/records.ts";
import { compareOrder } from "./order.ts";

/** An event that reaches no instance. */
export interface TurnedAway {
  identity: Identity;
  decision: Decision<unknown>;
}

/** The questions that one role is asked about one event. */
export class Admitter {
  readonly #ctx: Context;
  readonly #rule: string;
  readonly #input: Input;
  readonly #admission: Admission<unknown>;
  readonly #reader: RecordingReader;

  /** Undefined for a role that takes every event that is routed to it. */
  static async for(ctx: Context, rule: string, routed: Identity, input: Input): Promise<Admitter | undefined> {
    const revision = (await ctx.catalogs.current()).revisionOf(rule);
    const admission = roleOf(revision.rules.get(rule), routed)?.admission;
    if (!admission) return undefined;
    const guard = await ctx.controls.guard();
    const reader = new RecordingReader(ctx, { revision, rule, guard, memo: {}, secret: false });
    return new Admitter(ctx, rule, input, admission, reader);
  }

  private constructor(
    ctx: Context,
    rule: string,
    input: Input,
    admission: Admission<unknown>,
    reader: RecordingReader,
  ) {
    this.#ctx = ctx;
    this.#rule = rule;
    this.#input = input;
    this.#admission = admission;
    this.#reader = reader;
  }

  async identify(routed: Identity): Promise<Identity | TurnedAway> {
    const identity = await this.#reader.attempt(async () => this.#admission.identify(this.#input.event, this.#reader));
    return identity instanceof Halt ? this.#turnAway(routed, identity) : identity;
  }

  /** Undefined lets the event through. */
  async check(identity: Identity, instance: Instance | undefined): Promise<TurnedAway | undefined> {
    const { event, order } = this.#input;
    const standing = instance && {
      status: instance.status,
      cluster: instance.order?.cluster,
      state: instance.wanted?.state ?? undefined,
      targets: instance.wanted?.targets ?? [],
    };
    const arrival = { event, order: placeOf(order, instance?.order), standing };
    const halt = await this.#reader.attempt(async () => this.#admission.check(arrival, this.#reader));
    return halt instanceof Halt ? this.#turnAway(identity, halt) : undefined;
  }

  async #turnAway(identity: Identity, halt: Halt): Promise<TurnedAway> {
    if (halt.action === "Skip") return { identity, decision: { action: "Skip", reason: halt.reason } };
    const [ctx, rule, input] = [this.#ctx, this.#rule, this.#input];
    // No instance would come back to the event in the script's turn.
    const reason =
      halt.reason.code === CUT_SHORT ? { ...halt.reason, message: `${halt.message}; replay it then` } : halt.reason;
    const id = turnedAwayLetterId(rule, input);
    const letter = { id, step: "evaluate", at: ctx.now(), reason, rule, identity, input } as const;
    await postLetter(ctx, letter);
    await announceTurnedAway(ctx, letter, input);
    return { identity, decision: { action: "Fail", reason } };
  }
}

function placeOf(order: Order, newest: Order | undefined): Arrival<unknown>["order"] {
  if (!newest || compareOrder(order, newest) >= 0) return "newest";
  return order.sequence === "" && compareOrder(order, { ...newest, sequence: "" }) > 0 ? "unsequenced" : "stale";
}
