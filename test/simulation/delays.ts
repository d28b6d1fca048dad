// Promise 3: while fairlead itself runs well, a bad event, rule or cluster delays nothing else.

import { canonicalJson } from "../../shared/model/json.ts";
import { PROMPT_MS, RECOVERY_MS } from "./causes.ts";
import { expectedObjects } from "./expected.ts";
import { GIT, obstaclesIn, type RuleFacts } from "./facts.ts";
import { newestEvent, OPEN, ruleKey } from "./model.ts";
import { delivered } from "./rest.ts";
import type { World } from "./world.ts";

/** For a schedule without a storm: each place holds what it should, PROMPT_MS after that was last changed. */
export class Delays {
  readonly #world: World;
  /** What each place should hold, and since when. */
  readonly #expected = new Map<string, { text: string; since: number }>();
  /** Until when each obstacle has a right to hold up what depends on it. */
  readonly #obstacles = new Map<string, number>();
  /** A read of a silent management cluster that began while a template was lacking times out, as does the probe after it. */
  #lacksTemplateUntil = 0;

  constructor(world: World) {
    this.#world = world;
  }

  /** Call it after each change to the facts. */
  update(): void {
    const { facts, time } = this.#world;
    for (const [obstacle, until] of this.#obstacles) {
      if (until === Infinity) this.#obstacles.set(obstacle, time.now + RECOVERY_MS);
    }
    for (const obstacle of obstaclesIn(facts)) this.#obstacles.set(obstacle, Infinity);
    const isLacking = facts.rules.some(({ present, template }) => !present || template !== "sound");
    const timedOutAt = time.now + 2 * this.#world.settings.requestTimeoutMs + PROMPT_MS;
    this.#lacksTemplateUntil = isLacking ? Infinity : Math.min(this.#lacksTemplateUntil, timedOutAt);
    const expected = expectedObjects(facts, time.now);
    for (const place of new Set([...expected.keys(), ...this.#expected.keys()])) {
      const data = expected.get(place);
      const text = data === OPEN ? OPEN : data ? canonicalJson(data) : "nothing";
      if (text !== this.#expected.get(place)?.text) this.#expected.set(place, { text, since: time.now });
    }
    time.after(PROMPT_MS, () => this.#check());
  }

  #check(): void {
    const { facts, time } = this.#world;
    // Once users have relented, every timer is minutes late, so that the idle hours are cheap.
    if (!facts.busy) return;
    const found = delivered(this.#world);
    for (const [place, { text, since: wantedAt }] of this.#expected) {
      const since = Math.max(wantedAt, facts.meddled.get(place) ?? 0);
      const rules = facts.rules.filter((rule) => isPlaceOf(rule, place));
      if (text === OPEN || time.now - since < PROMPT_MS || rules.some((rule) => this.#mayBeLate(rule, place))) continue;
      time.count(this.#obstacles.size > 0 ? "checked delay beside an obstacle" : "checked delay");
      const does = found.get(place) ?? "nothing";
      if (does !== text)
        time.fail(`delay: ${place} should hold ${text} after ${time.now - since} ms, but holds ${does}`);
    }
  }

  #mayBeLate(rule: RuleFacts, place: string): boolean {
    const { facts, time } = this.#world;
    const [cluster = ""] = place.split(" ");
    const met = [...this.#obstacles].filter(([, until]) => until > time.now).map(([obstacle]) => obstacle);
    // An edit that takes a template out of the files is weighed by what the management cluster has under that name.
    const lacksTemplate = this.#lacksTemplateUntil > time.now;
    const needs = [
      ...[cluster, rule.kind === "resources" && "a", rule.kind === "branches" && GIT].map((name) => `down ${name}`),
      ...[cluster, rule.kind === "resources" && "a"].map((name) => `unprobed ${name}`),
      // Renamed with its kubeconfig, a source cluster's old instances keep their objects until it has said who it is.
      rule.kind === "messages" && facts.ways.a !== "a" && "down a",
      (facts.managed || (rule.kind === "sync" && rule.live) || lacksTemplate) && "down hub",
      ...[`unlisted ${cluster}`, `paused default/${cluster}`, "paused all", `held ${ruleKey(rule)}`],
      // A file that does not compile keeps every edit from being taken.
      "cut",
    ];
    // A conflict stops a whole delivery, and a shared object waits for all its owners.
    const blocked = (obstacle: string): boolean =>
      obstacle.startsWith(`squatted ${cluster} `) &&
      isPlaceOf(rule, obstacle.replace("squatted ", "")) &&
      (rule.grouped || rule.shares || place.startsWith(obstacle.replace("squatted ", "")));
    // A rollout goes cluster by cluster, and a dependency profile by profile. The model knows expiry only at rest.
    const ordered = rule.gradual || rule.needs !== undefined || facts.rules.some(({ needs }) => needs === rule.name);
    // Nothing tells a rival that the winner has withdrawn. It finds out at its next try.
    const outranked = facts.rules.some(
      (other) => other.rival === "wins" && newestEvent(facts, other, place.replace(/.*\//, ""))?.meaning === "delete",
    );
    if (rule.rival && (outranked || !facts.rules[1]?.present)) return true;
    return rule.ttl || (ordered && met.length > 0) || met.some((each) => needs.includes(each) || blocked(each));
  }
}

function isPlaceOf({ home }: RuleFacts, place: string): boolean {
  return place.includes(`/${home}`);
}
