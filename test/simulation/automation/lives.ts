// The promises of an Automation that must hold at each write. A life of an instance is known by its generated value.
import { type JsonObject, textAt } from "../../../shared/model/json.ts";
import { PROMPT_MS } from "../causes.ts";
import type { Sent } from "../facts.ts";
import type { World } from "../world.ts";
import { type AutomationRule, isAutomation } from "./facts.ts";
import { GENERATED } from "./generated.ts";
import { eventsOf, goneAfter, isStart, placesOf } from "./model.ts";

interface Life {
  subject: string;
  /** The events whose values have been written with its generated value. */
  starts: Set<Sent>;
  /** When it first had an object in each cluster. */
  clusters: Map<string, number>;
}

export class Lives {
  readonly #world: World;
  readonly #lives = new Map<string, Life>();
  /** When each event's value was first written. */
  readonly #writtenAt = new Map<Sent, number>();

  constructor(world: World) {
    this.#world = world;
  }

  /** Hears of each object that fairlead has created or changed. */
  wrote(place: string, object: JsonObject): void {
    const { facts, time } = this.#world;
    const [rule, start] = [facts.rules.find(isAutomation), this.#startOf(object)];
    if (!rule || !start) return;
    const [cluster = ""] = place.split(" ");
    const password = textAt(object, "data", "password");
    if (!password.startsWith(GENERATED)) time.fail(`generated: ${place} has "${password}", which was not generated`);
    const life = this.#lives.get(password) ?? { subject: start.subject, starts: new Set(), clusters: new Map() };
    this.#lives.set(password, life);
    if (!this.#writtenAt.has(start)) this.#writtenAt.set(start, time.now);
    if (!life.clusters.has(cluster)) life.clusters.set(cluster, time.now);
    const isCarriedOn = life.starts.size > 0 && !life.starts.has(start);
    life.starts.add(start);
    if (isCarriedOn && rule.automation.graceMs > 0 && this.#between(rule, life.starts).some(isEnd))
      time.count("start within a grace");
    this.#checkGenerated(rule, life, start, place);
    if (rule.automation.capacities) this.#checkPlacement(rule, life, cluster);
  }

  /** Whether the object's life may be over, or have moved to another cluster. */
  mayGo(rule: AutomationRule, place: string, object: JsonObject, subject: string): boolean {
    const { facts, time, skewMs } = this.#world;
    const [cluster = ""] = place.split(" ");
    const events = eventsOf(facts, rule, subject);
    const start = this.#startOf(object);
    const end = events.slice(start ? events.indexOf(start) : 0).find((event) => this.#mayHaveEnded(rule, event));
    if (end) {
      time.count(`${isEnd(end) ? "ended" : "expired"} instance`);
      if (rule.automation.graceMs > 0) time.count("grace that ran out");
      if (!isEnd(end) && events.at(-1)?.meaning === "bad") time.count("expiry after a failed event");
      return true;
    }
    const { released, graceMs } = rule.automation;
    const arrivals = [...(this.#lives.get(textAt(object, "data", "password"))?.clusters ?? [])];
    const hasMoved =
      released.has(cluster) &&
      arrivals.some(([other, at]) => other !== cluster && at + graceMs <= time.now + 2 * skewMs);
    if (hasMoved) time.count("moved instance");
    return hasMoved;
  }

  /** The keys that have an object of fairlead's in a cluster. */
  holdersIn(rule: AutomationRule, cluster: string): string[] {
    const world = this.#world;
    const isOurs = (place: string): boolean => world.monitor.ours.has(textAt(world.objectAt(place), "metadata", "uid"));
    return rule.subjects.filter((subject) => placesOf(rule, cluster, subject).some(isOurs));
  }

  #checkGenerated(rule: AutomationRule, life: Life, start: Sent, place: string): void {
    const { time } = this.#world;
    time.count("checked generated value");
    if (life.subject !== start.subject) time.fail(`generated: ${place} has the value of ${life.subject}`);
    const others = [...this.#lives.values()].filter((other) => other !== life && other.subject === life.subject);
    for (const earlier of others.flatMap(({ starts }) => [...starts])) {
      if (this.#between(rule, new Set([earlier, start])).some((event) => this.#mayHaveEnded(rule, event))) continue;
      time.fail(`generated: ${place} has another value than with ${earlier.event.id}, and its instance has not ended`);
    }
  }

  #checkPlacement(rule: AutomationRule, { subject, clusters }: Life, cluster: string): void {
    const { time } = this.#world;
    const { capacities, released } = rule.automation;
    const [holders, capacity = Infinity] = [this.holdersIn(rule, cluster), capacities?.[cluster]];
    if (holders.length === capacity) time.count("full cluster");
    if (holders.length > capacity)
      time.fail(`capacity: ${cluster} has room for ${capacity}, and holds objects of ${holders.join(", ")}`);
    if (clusters.size > 1 && released.size === 0)
      time.fail(`placement: ${subject} has gone to a second cluster, and nobody had approved a move`);
  }

  /** Whether an instance's objects may have been due to go by this event, before fairlead heard of a later start. */
  #mayHaveEnded(rule: AutomationRule, event: Sent): boolean {
    const { facts, time, skewMs } = this.#world;
    const events = eventsOf(facts, rule, event.subject);
    const later = events.slice(events.indexOf(event) + 1).filter(isStart);
    const heardAt = Math.min(time.now, ...later.map((start) => this.#heardBy(rule, start, events)));
    return goneAfter(rule, event) <= heardAt + skewMs;
  }

  /** When a start has taken effect, at the latest. One that another event follows closely may have been overtaken. */
  #heardBy(rule: AutomationRule, start: Sent, events: Sent[]): number {
    const { calm, departures } = this.#world.facts;
    const nextAt = events[events.indexOf(start) + 1]?.at ?? Infinity;
    const isPrompt = calm && !rule.automation.everBroken && !departures.b && nextAt > start.at + PROMPT_MS;
    return Math.min(this.#writtenAt.get(start) ?? Infinity, isPrompt ? start.at + PROMPT_MS : Infinity);
  }

  /** From the oldest of these events to the newest, with both. */
  #between(rule: AutomationRule, some: Set<Sent>): Sent[] {
    const events = eventsOf(this.#world.facts, rule, [...some][0]?.subject ?? "");
    const isOne = (event: Sent): boolean => some.has(event);
    return events.slice(events.findIndex(isOne), events.findLastIndex(isOne) + 1);
  }

  #startOf(object: JsonObject): Sent | undefined {
    const value = textAt(object, "data", "value");
    return this.#world.facts.sent.find((each) => each.value === value);
  }
}

function isEnd({ meaning }: Sent): boolean {
  return meaning === "delete";
}
