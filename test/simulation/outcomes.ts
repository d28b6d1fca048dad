// Promise 9 for events: no outcome says "delivered" unless that very event's objects were.

import { type Outcome, outcomeOf } from "../../shared/engine/evaluate/outcomes/event.ts";
import { PARTITIONS, tableOf } from "../../shared/engine/store/tables.ts";
import { type JsonObject, objectAt } from "../../shared/model/json.ts";
import type { Key } from "../../shared/model/store.ts";
import { createViews } from "../../shared/operations/views.ts";
import type { RuleFacts, Sent } from "./facts.ts";
import { clusterBehind, newestEvent, placeOf, ruleKey } from "./model.ts";
import type { World } from "./world.ts";

export class Outcomes {
  readonly #world: World;
  /** Each value that fairlead has ever written, with its place. No two events have the same. */
  readonly #written = new Set<string>();
  /** A file that is cut short says something else than the facts do. */
  readonly #everCut = new Set<string>();

  constructor(world: World) {
    this.#world = world;
  }

  wrote(place: string, object: JsonObject | undefined): void {
    for (const value of Object.values(objectAt(object, "data"))) this.#written.add(`${place} ${value}`);
  }

  /** Hears of each row that is written or deleted. */
  async stored(key: Key): Promise<void> {
    const { facts } = this.#world;
    for (const { name, cut, mending } of facts.rules) if (cut || mending) this.#everCut.add(name);
    const concerns = ({ rule, event }: Sent): boolean =>
      key.partition ===
      (tableOf(key) === "event" ? PARTITIONS.journal(event.id) : PARTITIONS.deliveries(ruleKey(this.#ruleOf(rule))));
    for (const sent of facts.sent.filter(concerns)) await this.#check(sent);
  }

  /** Nothing is under way any more, so each outcome is known, and the filters find what has failed. */
  async checkAtRest(): Promise<void> {
    const { facts, time, observer } = this.#world;
    const failed = await createViews(observer).arrivals({ outcome: "failed" });
    for (const sent of facts.sent) {
      const outcome = await this.#check(sent);
      if (!outcome) continue;
      const { id } = sent.event;
      time.count(`outcome: ${outcome.result}`);
      if (outcome.result === "pending" || outcome.result === "unknown")
        time.fail(`outcome: ${id} is ${outcome.result} at rest`);
      if (outcome.outcome === "failed" && !failed.items.some((each) => each.id === id))
        time.fail(`outcome: ${id} is ${outcome.result}, and not under the filter "failed"`);
      const rule = this.#ruleOf(sent.rule);
      const isNewest =
        rule.present && !rule.unheard.has(sent.subject) && newestEvent(facts, rule, sent.subject) === sent;
      const overtaker = outcome.decisions.find((each) => each.outcome.successor?.event)?.outcome.successor?.event;
      if (isNewest && overtaker && overtaker.id !== id)
        time.fail(`outcome: ${id} is its subject's newest event, and is said to be followed by ${overtaker.id}`);
    }
  }

  #ruleOf(name: string): RuleFacts {
    return this.#world.facts.rules.find((each) => each.name === name) as RuleFacts;
  }

  async #check(sent: Sent): Promise<Outcome | undefined> {
    const { observer, time, skewMs } = this.#world;
    const { event, subject, meaning, value, rule: name, at, lastsMs = Infinity } = sent;
    const rule = this.#ruleOf(name);
    // An event that is past its time asks for nothing, and may find nothing there.
    const asksForObjects = meaning === "create" && !rule.ttl && time.now + skewMs < at + lastsMs;
    for await (const { value: entry } of observer.tables.journal.list(PARTITIONS.journal(event.id))) {
      const outcome = await outcomeOf(observer, await observer.catalogs.current(), entry, ruleKey(rule));
      const targets = outcome.decisions.flatMap((decision) => decision.outcome.targets);
      const hasValue = !this.#everCut.has(name);
      for (const { cluster } of hasValue
        ? targets.filter(({ result }) => result === "delivered" || (result === "unchanged" && asksForObjects))
        : []) {
        time.count("checked outcome");
        const place = placeOf(rule, clusterBehind(cluster), rule.existing === "Patch" ? "patched" : subject);
        if (!this.#written.has(`${place} ${value}`))
          time.fail(
            `outcome: ${event.id} is called delivered in ${cluster}, but ${place} has never had its value ${value}`,
          );
      }
      return outcome;
    }
    return undefined;
  }
}
