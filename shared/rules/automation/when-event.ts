// The instances of a rule with `when.event`: one for each key, however many clusters it goes to.

import type { Consent, Decision } from "../../model/decision.ts";
import { attributesOf, type CloudEvent, clusterOf } from "../../model/event.ts";
import { timeOf } from "../../model/event-check.ts";
import { Halt } from "../../model/halt.ts";
import { hashOf } from "../../model/hash.ts";
import { type Identity, NO_CLUSTER } from "../../model/identity.ts";
import { textAt } from "../../model/json.ts";
import type { Reader } from "../../model/reader.ts";
import { type Arrival, type DecisionInput, declareRole, type NamedRole } from "../../model/role.ts";
import { type Automation, isStartedBy, type State } from "./automation.ts";
import { type EventTests, fits, sourceOf, type Test } from "./event-tests.ts";
import { decideLife, reshaped } from "./life.ts";
import { render } from "./render.ts";
import { bind, keyFrom, withFiller } from "./scope.ts";

const KEYED = declareRole<State, Consent>("event");

/** Without tests, the role only withdraws the instances from before an edit. */
export function eventRole(automation: Automation, tests: EventTests | undefined): NamedRole {
  if (!tests) return KEYED.implement({ triggers: [], decide: () => reshaped("when") });
  const source = sourceOf(automation.key, tests);
  // Each cluster that is listened in is asked for its NATS Secret again and again, so a rule has to name a channel for that.
  const brokersIn = tests.when.match.channel || tests.until?.match.channel ? [...automation.fleet.keys()] : [];
  const events = new Events(automation, tests);
  return KEYED.implement({
    triggers: [{ on: "outside event", source, brokersIn, route: bySubject }],
    admission: {
      identify: (event, read) => events.identify(event, read),
      check: (arrival, read) => events.check(arrival, read),
    },
    decide: (input, read) => events.decide(input, read),
    render: (input, read) => render(automation, input, read),
  });
}

function identityOf(key: string): Identity {
  return KEYED.forEvents(NO_CLUSTER, key, [key]);
}

/** Only admission can run expressions, so until then the subject stands in for the key. */
function bySubject(event: CloudEvent): Identity {
  return identityOf(textAt(event, "subject"));
}

class Events {
  readonly #automation: Automation;
  readonly #tests: EventTests;

  constructor(automation: Automation, tests: EventTests) {
    this.#automation = automation;
    this.#tests = tests;
  }

  identify(event: CloudEvent, read: Reader): Identity {
    const { when, until } = this.#tests;
    if (this.#passes(until, event, read) || this.#passes(when, event, read))
      return identityOf(this.#keyOf(event, read));
    const failed = [when, until]
      .filter((test) => test && fits(test, event))
      .map((test) => `${test?.field}.if is false`);
    throw new Halt("Skip", {
      code: "NoMatch",
      message: failed.join(", and ") || "the rule no longer takes such an event",
    });
  }

  check(arrival: Arrival<State>, read: Reader): void {
    if (arrival.order === "newest") this.#checkCluster(arrival, read);
    else this.#checkLoss(arrival, read);
  }

  #checkCluster({ event, standing }: Arrival<State>, read: Reader): void {
    const named = clusterOf(event);
    if (named === undefined) return;
    const keys = read.clusters.named(named).map(({ key }) => key);
    const refuse = (why: string): Halt =>
      new Halt("Fail", { code: "OtherCluster", message: `the event is for the cluster ${named} alone, ${why}` });
    if (!keys.some((key) => this.#automation.fleet.has(key))) throw refuse("which is not one of the rule's namespace");
    if (!standing || standing.status === "deleted") return;
    const clusters = standing.state?.clusters ?? standing.targets;
    // An instance that has no objects yet is where its event says.
    const isElsewhere = clusters.length > 0 ? clusters.some((key) => !keys.includes(key)) : standing.cluster !== named;
    if (isElsewhere) throw refuse("and the instance of its key is not confined to that cluster");
  }

  /** Most stale events are harmless. These would go unheard although no later event has taken their place. */
  #checkLoss({ event, order, standing }: Arrival<State>, read: Reader): void {
    if (!standing) return;
    const { status, state, cluster } = standing;
    const lost = (code: string, message: string): Halt => new Halt("Fail", { code, message });
    if (!this.#passes(this.#tests.until, event, read)) {
      const named = clusterOf(event);
      const isForAnother = named === undefined ? order === "unsequenced" : named !== cluster;
      if (status !== "deleted" || cluster === undefined || !isForAnother) return;
      throw lost(
        "OtherCluster",
        `this start loses to an end that was for the cluster ${cluster} alone; send it again as a later event`,
      );
    }
    if (status === "deleted" || state?.ended) return;
    if (order === "unsequenced") {
      const cause = "this end has no sequence, so it loses to the start, which had one, and the instance goes on";
      throw lost("Unsequenced", `${cause}; send the end again with a higher sequence`);
    }
    if (status === "failed" && state && state.since <= (timeOf(event) ?? Infinity))
      throw lost(
        "Overtaken",
        "this end loses to a later start that has failed, so the instance goes on; send it again as a later event",
      );
  }

  async decide(input: DecisionInput<State, Consent>, read: Reader): Promise<Decision<State>> {
    const { event, receivedAt = 0, previous, identity } = input;
    if (!event) return { action: "Skip", reason: { code: "NoEvent", message: "it has had no event yet" } };
    const keyText = this.#automation.spec.key ?? "";
    if (previous?.keyText !== keyText && !this.#hasKey(event, identity.subject, read)) return reshaped("key");
    const at = Math.min(timeOf(event) ?? Infinity, receivedAt);
    return decideLife(this.#automation, input, read, () => {
      // What the rule has once taken an event for, the event stays after an edit.
      const isKnownStart = previous?.since === at && isStartedBy(previous, event);
      const isKnownEnd = previous?.ended?.by !== undefined && previous.ended.by === hashOf(event);
      if (isKnownEnd || (!isKnownStart && this.#passes(this.#tests.until, event, read)))
        return { ended: { at, by: hashOf(event) }, reason: { code: "Ended", message: "until.event matches" } };
      const named = clusterOf(event);
      const confined =
        named === undefined
          ? undefined
          : { to: read.clusters.named(named).map(({ key }) => key), by: `the event is for the cluster ${named} alone` };
      return {
        about: { key: identity.subject, event },
        since: at,
        reason: { code: "Matched", message: "when.event matches" },
        confined,
      };
    });
  }

  #passes(test: Test | undefined, event: CloudEvent, read: Reader): boolean {
    const automation = this.#automation;
    const condition = test?.condition;
    if (!test || !fits(test, event)) return false;
    return !condition || withFiller(automation, read, (filler) => filler.holds(condition, bind(automation, { event })));
  }

  #keyOf(event: CloudEvent, read: Reader): string {
    if (this.#automation.keyTree) return keyFrom(this.#automation, { event }, read);
    const { subject } = attributesOf(event);
    if (subject) return subject;
    const message = "the event has no subject, which is the key unless spec.key says otherwise";
    throw new Halt("Fail", {
      code: "EmptyKey",
      message,
      location: this.#automation.document.locateKey(["spec", "when"]),
    });
  }

  #hasKey(event: CloudEvent, key: string, read: Reader): boolean {
    try {
      return this.#keyOf(event, read) === key;
    } catch (error) {
      if (error instanceof Halt && ["Runtime", "EmptyKey"].includes(error.reason.code)) return false;
      throw error;
    }
  }
}
