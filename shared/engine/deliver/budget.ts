// The queue bounds how many deliveries are under way. This bounds their bytes, where one instance renders much for many clusters.
import { cachedIn } from "../../helpers/cache.ts";
import { Semaphore } from "../../helpers/semaphore.ts";
import type { DeliveryRef } from "../store/records.ts";

/** As JSON. A delivery holds several copies of its effect: as objects, as the request, and as the server's answer. */
export const BYTES_FOR_EACH_RULE = 8 * 2 ** 20;
/** The queue's places are limit enough for effects up to this size. */
const SMALL_BYTES = 64 * 2 ** 10;
/** A delivery that takes longer is probably waiting for its cluster, and must not hold up the rule's other clusters. */
const PATIENCE_MS = 3000;
const MOST_KNOWN = 10_000;

/** An effect's size is known only once it has been rendered, so each delivery goes by its instance's last render. */
export class EffectBudget {
  readonly #largeInstances = new Map<string, number>();
  readonly #budgetOfRule = new Map<string, Semaphore>();

  noteRender({ instance }: DeliveryRef, bytes: number): void {
    this.#largeInstances.delete(instance);
    if (bytes > SMALL_BYTES) cachedIn(this.#largeInstances, MOST_KNOWN, instance, () => bytes);
  }

  /** Runs `delivery` once there is room for what it is likely to render. */
  run(ref: DeliveryRef, delivery: () => Promise<void>): Promise<void> {
    const bytes = this.#largeInstances.get(ref.instance);
    if (bytes === undefined) return delivery();
    const budget = cachedIn(this.#budgetOfRule, MOST_KNOWN, ref.rule, () => new Semaphore(BYTES_FOR_EACH_RULE));
    return budget.runWithPatience(delivery, PATIENCE_MS, bytes);
  }
}
