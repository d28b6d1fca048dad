/** Lets only so many tasks run at once, or tasks of only so much weight. The others wait, in the order in which they came. */
export class Semaphore {
  readonly #width: number;
  #free: number;
  readonly #waiting = new Set<{ weight: number; admit: () => void }>();

  constructor(width: number) {
    this.#width = width;
    this.#free = width;
  }

  async run<Value>(task: () => Promise<Value>): Promise<Value> {
    const leave = await this.enter();
    try {
      return await task();
    } finally {
      leave();
    }
  }

  /** Like `run`, but a task that takes longer than `patienceMs` goes on without its permit. */
  async runWithPatience(task: () => Promise<void>, patienceMs: number, weight = 1): Promise<void> {
    const leave = await this.enter(weight);
    const timer = setTimeout(leave, patienceMs);
    try {
      await task();
    } finally {
      clearTimeout(timer);
      leave();
    }
  }

  /**
   * Waits for a permit, and gives the function that returns the permit. Only the first call of that function counts. A task
   * that is heavier than the whole width runs alone.
   */
  async enter(wanted = 1): Promise<() => void> {
    const weight = Math.min(wanted, this.#width);
    if (this.#waiting.size === 0 && this.#free >= weight) this.#free -= weight;
    else await new Promise<void>((admit) => this.#waiting.add({ weight, admit }));
    let inside = true;
    return () => {
      if (!inside) return;
      inside = false;
      this.#free += weight;
      for (const next of this.#waiting) {
        if (next.weight > this.#free) return;
        this.#waiting.delete(next);
        this.#free -= next.weight;
        next.admit();
      }
    };
  }
}
