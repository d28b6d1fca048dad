// The time within a plan. Where a rule goes by the clock, each event comes at its own `time`, and whatever falls due between
// two events happens between them. Otherwise the time is now.

import type { Revision } from "../engine/catalog/revision.ts";
import type { Context } from "../engine/context.ts";
import { evaluateInstance } from "../engine/evaluate/commit.ts";
import { PARTITIONS } from "../engine/store/tables.ts";
import type { Action } from "../model/decision.ts";
import type { CloudEvent } from "../model/event.ts";
import { timeOf } from "../model/event-check.ts";
import { timestampOf } from "../model/kubernetes.ts";
import { describeReason } from "../model/problem.ts";

/** What an instance does later without an event. */
export interface LaterDecision {
  at: string;
  rule: string;
  subject: string;
  action: Action;
  reason: string;
}

export class PlanClock {
  readonly #end: number | undefined;
  readonly #isStepped: boolean;
  #time: number | undefined;

  /** `at` is the time whose state the plan shows, in place of the last event's. */
  constructor({ rules }: Revision, at: number | undefined) {
    this.#end = at;
    this.#isStepped = at !== undefined || [...rules.values()].some(({ describe }) => describe?.followsClock);
  }

  readonly now = (): number => this.#time ?? this.#end ?? Date.now();

  /** Whether the event has not happened yet at the plan's time. */
  isYetToCome(event: CloudEvent): boolean {
    return (timeOf(event) ?? -Infinity) > (this.#end ?? Infinity);
  }

  /** Goes on to the time of an event, or without one to the plan's. An event without a time comes at the plan's too. */
  async reach(ctx: Context, event: CloudEvent | undefined): Promise<LaterDecision[]> {
    if (!this.#isStepped) return [];
    const before = this.#time;
    const own = event && timeOf(event);
    const wanted = own ?? this.#end ?? (event || before === undefined ? Date.now() : before);
    this.#time = Math.max(wanted, before ?? 0);
    return before === undefined || before === this.#time ? [] : this.#wake(ctx);
  }

  /** A decision goes by the clock alone, so one at the later time stands for all that were due until then. */
  async #wake(ctx: Context): Promise<LaterDecision[]> {
    const later: LaterDecision[] = [];
    for (const rule of (await ctx.catalogs.current()).bindings.keys()) {
      for await (const { value } of ctx.tables.instances.list(PARTITIONS.instances(rule))) {
        const { identity, wakeAt = Infinity } = value;
        if (wakeAt > this.now()) continue;
        const { action, reason } = (await evaluateInstance(ctx, rule, identity)).decision;
        later.push({
          at: timestampOf(this.now()),
          rule,
          subject: identity.subject,
          action,
          reason: describeReason(reason),
        });
      }
    }
    return later;
  }
}
