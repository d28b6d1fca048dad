import { laneNamed } from "../queues/lanes.ts";
import type { Backlog } from "../queues/limited.ts";
import type { Count } from "./messages.ts";

/** How many messages wait for all replicas together: as last counted in the table, with this replica's changes since. */
export class Backlogs {
  readonly #inLane = new Map<string, number>();
  readonly #ofRule = new Map<string, number>();
  #inAll = 0;

  constructor(counts: Count[]) {
    for (const [lane, , count] of counts) this.change(lane, count);
  }

  change(lane: string, by: number): void {
    const { rule } = laneNamed(lane);
    const { inLane, ofRule } = this.of(lane);
    // Another replica may have sent the message that this one acknowledges.
    const change = Math.max(by, -inLane);
    this.#inLane.set(lane, inLane + change);
    this.#ofRule.set(rule, ofRule + change);
    this.#inAll += change;
  }

  of(lane: string): Backlog {
    return {
      inLane: this.#inLane.get(lane) ?? 0,
      ofRule: this.#ofRule.get(laneNamed(lane).rule) ?? 0,
      inAll: this.#inAll,
    };
  }
}
