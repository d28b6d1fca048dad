import type { Leased } from "../../model/queue.ts";

/** The calls of `receive` that wait for a queue to have something to hand out. */
export class Receivers {
  readonly #waiting = new Set<() => void>();

  /** Calls `take` now and after each `wake`, until it gives messages or `signal` aborts. */
  async receive(take: () => Leased[], signal: AbortSignal): Promise<Leased[]> {
    while (!signal.aborted) {
      const leased = take();
      if (leased.length > 0) return leased;
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          this.#waiting.delete(wake);
          signal.removeEventListener("abort", wake);
          resolve();
        };
        this.#waiting.add(wake);
        signal.addEventListener("abort", wake);
      });
    }
    return [];
  }

  wake(): void {
    for (const wake of [...this.#waiting]) wake();
  }
}
