// The life of an instance, whatever has started it: where it goes, when its objects exist, and when it ends.

import { ClusterError } from "../../model/cluster.ts";
import {
  BETWEEN_WINDOWS,
  type Consent,
  type Decision,
  EXPIRED,
  IN_GRACE,
  isEnd,
  type Wish,
} from "../../model/decision.ts";
import { CUT_SHORT, Halt } from "../../model/halt.ts";
import { timestampOf } from "../../model/kubernetes.ts";
import type { Reason } from "../../model/problem.ts";
import type { Reader } from "../../model/reader.ts";
import type { DecisionInput } from "../../model/role.ts";
import { CLOCK } from "../../model/services.ts";
import { type About, type Automation, type Expiry, isStartedBy, type State } from "./automation.ts";
import { fillExpiry } from "./durations.ts";
import { advanceMove, clustersOf, nameOf, needsPolling, place } from "./placement.ts";
import { tryOut } from "./render.ts";
import { bindWithVars, generatedValues, readObjects, type Values, withFiller } from "./scope.ts";
import { fillSelection, findsNothing, type Selection, select } from "./selection.ts";
import { spanNow } from "./window.ts";

/** Why the instance should exist. */
export interface Start {
  about: About;
  since: number;
  reason: Reason;
  /** The only clusters that it may go to, and why. */
  confined?: { to: string[]; by: string } | undefined;
}

/** Why it should not, since when, and by which event. */
export interface End {
  ended: NonNullable<State["ended"]>;
  reason: Reason;
}

type Input = DecisionInput<State, Consent, unknown>;

const EXPIRY: Reason = { code: EXPIRED, message: "the time of until.after has passed" };

/** `look` finds out what holds for the instance now. It may throw a Halt. */
export function decideLife(
  automation: Automation,
  input: Input,
  read: Reader,
  look: () => Start | End | Promise<Start | End>,
): Promise<Decision<State>> {
  return new Life(automation, input, read).decide(look);
}

class Life {
  readonly #automation: Automation;
  readonly #input: Input;
  readonly #read: Reader;
  /** What the objects stay by, if this decision cannot be made. */
  #standing: State | undefined;
  /** The end that a waiting start would give the instance. */
  #heldUntil = -Infinity;

  constructor(automation: Automation, input: Input, read: Reader) {
    this.#automation = automation;
    this.#input = input;
    this.#read = read;
    this.#standing = input.previous;
  }

  async decide(look: () => Start | End | Promise<Start | End>): Promise<Decision<State>> {
    try {
      const found = await look();
      return "ended" in found ? this.#end(found) : await this.#start(found);
    } catch (error) {
      // An instance must end on time, also while a cluster that it reads from is down.
      if (error instanceof ClusterError) return this.#stuck("Wait", { code: error.code, message: error.message }, true);
      if (!(error instanceof Halt) || error.action === "Skip") throw error;
      // A script that is restrained after too many time-outs says Wait, and gets its turn at a later decision.
      return this.#stuck(error.action, error.reason, error.reason.code === CUT_SHORT);
    }
  }

  async #start({ about, since, reason, confined }: Start): Promise<Decision<State>> {
    const [automation, read, { previous }] = [this.#automation, this.#read, this.#input];
    const generated = generatedValues(automation, previous?.generated, read);
    const objects = await readObjects(automation, read).catch((error: unknown) => {
      if (!(error instanceof Halt) || error.action === "Wait") this.#hold({ ...about, generated }, since);
      throw error;
    });
    const values = { ...about, generated, read: objects };
    const { expiry, selection } = withFiller(automation, read, (filler) => {
      const bindings = bindWithVars(automation, filler, values);
      const expiry = fillExpiry(automation, filler, bindings, since);
      tryOut(automation, filler, bindings);
      return { expiry, selection: fillSelection(automation, filler, bindings) };
    });
    const selected = this.#select(selection, confined, about);
    // Only from here on does the event's time count, even if the instance has to wait. Otherwise: (1) an event gives a day;
    // (2) a later one gives a minute, and fails; (3) it is decided again after that minute, and ends the instance.
    // Test: "an event that fails does not end its instance once its own time has passed".
    if (this.#timeOf(expiry) <= read.now()) return this.#expire(expiry);
    this.#standing &&= { ...this.#standing, expiry, ended: undefined };
    const noCluster = (): Reason => findsNothing("spec.clusters", automation.namespace, selection);
    const isPicked = automation.spec.clusters.pick !== undefined;
    const { placement, obstacle } = isPicked
      ? await place({ automation, input: this.#input, read, selected, noCluster })
      : { placement: undefined, obstacle: undefined };
    if (!placement && (isPicked || selected.length === 0)) {
      const why = obstacle ?? noCluster();
      return soonest(await this.#stuck("Wait", why, needsPolling(why)), this.#timeOf(expiry));
    }
    const move = placement && (await advanceMove(automation, placement, this.#input, read));
    const clusters = move ? clustersOf(move.placement) : selected;
    const keyText = automation.spec.key ?? "";
    const state: State = { about, keyText, since, generated, clusters, placement: move?.placement, expiry };
    const { wish, wakeAt, remark, isClosed } = this.#wishFor(state);
    const polls = move?.polls || needsPolling(obstacle);
    const code = isClosed ? BETWEEN_WINDOWS : reason.code;
    const told = obstacle ?? { code, message: [reason.message, ...this.#remarksOn(state), ...remark].join("; ") };
    const decision = { action: "Create", reason: told, ...wish, waiting: obstacle !== undefined, polls } as const;
    return soonest(decision, wakeAt, move?.wakeAt, this.#timeOf(expiry));
  }

  /**
   * A start that has to wait for an object has not failed, so it keeps the objects for its own time, as far as that is known.
   * That time is not stored, since the event may yet fail.
   * Tests: "an event that waits and then fails has not prolonged its instance", and "… has not shortened its instance".
   */
  #hold(values: Values, since: number): void {
    const automation = this.#automation;
    const [standing, { afterVars }] = [this.#standing, automation];
    if (!standing) return;
    const expiry = afterVars
      ? withFiller(automation, this.#read, (filler) =>
          fillExpiry(automation, filler, bindWithVars(automation, filler, values, afterVars), since),
        )
      : standing.expiry;
    this.#heldUntil = this.#timeOf(expiry);
  }

  #select(selection: Selection, confined: Start["confined"], { event }: About): string[] {
    const automation = this.#automation;
    const selected = select(automation, selection, this.#read);
    if (!confined) return selected;
    const allowed = selected.filter((key) => confined.to.includes(key));
    // An event that has been taken does not fail because of a later edit.
    if (allowed.length > 0 || !event || isStartedBy(this.#input.previous, event)) return allowed;
    throw new Halt("Fail", { code: "OtherCluster", message: `${confined.by}, which spec.clusters does not select` });
  }

  #remarksOn({ placement, expiry }: State): string[] {
    const named = (key: string): string => nameOf(this.#automation, key);
    const { cluster, leaving } = placement ?? {};
    return [
      ...(cluster && !leaving ? [`its cluster is ${named(cluster)}`] : []),
      ...(cluster && leaving
        ? [`it is moving from ${leaving.clusters.map(named).join(" and ")} to ${named(cluster)}`]
        : []),
      ...(expiry ? [`it ends at ${timestampOf(this.#timeOf(expiry))}`] : []),
    ];
  }

  #expire(expiry: Expiry | undefined): Decision<State> {
    this.#standing &&= { ...this.#standing, expiry, ended: undefined };
    return this.#end({ ended: { at: this.#timeOf(expiry) }, reason: EXPIRY });
  }

  /** A second end does not prolong the grace. */
  #end({ ended, reason }: End): Decision<State> {
    const [standing, { graceMs }] = [this.#standing, this.#automation];
    if (!(standing || this.#input.found) || graceMs === 0) return { action: "Delete", reason };
    // Objects that were found after a lost store have no state in which to note when their resource went.
    const noted =
      standing || this.#input.identity.ordered ? ended.at : this.#read.memo.remember("ended", () => ended.at, false);
    const at = Math.min(Number(noted), standing?.ended?.at ?? Infinity, this.#timeOf(standing?.expiry));
    const goneAt = this.#read.use(CLOCK).after(at, graceMs);
    if (goneAt <= this.#read.now()) return { action: "Delete", reason };
    const message = `${reason.message}; the objects stay until ${timestampOf(goneAt)}, when until.grace ends`;
    const grace = { code: IN_GRACE, message };
    if (!standing) return { action: "Wait", reason: grace, wakeAt: goneAt };
    const { wish, wakeAt } = this.#wishFor({ ...standing, ended: { ...ended, at } });
    return soonest({ action: "Delete", reason: grace, meanwhile: wish }, wakeAt, goneAt);
  }

  /** The objects stay as they are, but their window and their end still come, and a move goes on. */
  async #stuck(action: "Wait" | "Fail", reason: Reason, polls: boolean): Promise<Decision<State>> {
    const standing = this.#standing;
    if (!standing) return { action, reason, polls };
    const endsAt = Math.max(Math.min(standing.ended?.at ?? Infinity, this.#timeOf(standing.expiry)), this.#heldUntil);
    const goneAt = endsAt === Infinity ? Infinity : this.#read.use(CLOCK).after(endsAt, this.#automation.graceMs);
    if (goneAt <= this.#read.now()) {
      // A later event outlives the objects. Otherwise: (1) it waits or fails; (2) the earlier event's time passes, and the
      // instance is deleted; (3) the later event never takes effect, and may have no dead letter.
      // Test: "an event that waits or fails is kept when the objects of the one before it expire".
      const { event } = this.#input;
      if (event && standing.about.event && !isStartedBy(standing, event))
        return { action, reason, polls, lapsed: true };
      return {
        action: "Delete",
        reason: standing.ended ? { code: EXPIRED, message: "the time of until.grace has passed" } : EXPIRY,
      };
    }
    // Otherwise: (1) a move begins; (2) an event fails; (3) the instance is on two clusters until its next event.
    // Test: "a move is finished although an event has failed meanwhile".
    const move =
      standing.placement && (await advanceMove(this.#automation, standing.placement, this.#input, this.#read));
    const moved = move && { placement: move.placement, clusters: clustersOf(move.placement) };
    const { wish, wakeAt } = this.#wishFor({ ...standing, ...moved });
    return soonest({ action, reason, polls: polls || move?.polls, meanwhile: wish }, wakeAt, move?.wakeAt, goneAt);
  }

  /** An instance keeps its seat and its state between two windows. */
  #wishFor(state: State): { wish: Wish<State>; wakeAt: number | undefined; remark: string[]; isClosed: boolean } {
    const { window } = this.#automation;
    const span = window && spanNow(window, this.#read);
    const isClosed = span?.isOpen === false;
    const wish = {
      state,
      targets: isClosed ? [] : state.clusters,
      seats: state.placement && state.clusters,
    };
    const remark = span
      ? [`its window ${span.isOpen ? "closes" : "is closed, and opens"} at ${timestampOf(span.until)}`]
      : [];
    return { wish, wakeAt: span?.wakeAt, remark, isClosed };
  }

  #timeOf(expiry: Expiry | undefined): number {
    return expiry ? this.#read.use(CLOCK).after(expiry.from, expiry.afterMs) : Infinity;
  }
}

function soonest(decision: Decision<State>, ...times: (number | undefined)[]): Decision<State> {
  const wakeAt = Math.min(...[decision.wakeAt, ...times].map((time) => time ?? Infinity));
  return wakeAt === Infinity || isEnd(decision) ? decision : { ...decision, wakeAt };
}

/** For the instances of a role that an edit has taken out of use. */
export function reshaped(what: string): Decision<never> {
  return {
    action: "Delete",
    edit: "drastic",
    reason: { code: "Reshaped", message: `the rule's ${what} has been edited` },
  };
}
