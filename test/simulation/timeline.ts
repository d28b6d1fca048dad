import { Random } from "./random.ts";

export const [SECOND, MINUTE] = [1000, 60_000];
export const START = Date.parse("2026-06-01T00:00:00Z");
const MOST_STEPS = 300_000;

interface Step {
  at: number;
  run(): void;
}

/** Simulated time. One step runs at a time, and all that it sets off has run before the next begins. */
export class Timeline {
  readonly seed: number;
  readonly random: Random;
  /** The first promise that was broken. It ends the schedule. */
  violation: string | undefined;
  now = START;
  steps = 0;
  /** How often each sort of thing has happened, to show that schedules reach it. */
  readonly counts: Record<string, number> = {};
  /** Kept only on request, since wording every step would cost more than taking it. */
  readonly trace: string[] | undefined;
  /** The latest first. */
  readonly #waiting: Step[] = [];

  constructor(seed: number, traced: boolean) {
    this.seed = seed;
    this.random = new Random(seed);
    this.trace = traced ? [] : undefined;
  }

  after(delayMs: number, run: () => void): void {
    const at = this.now + Math.max(0, delayMs);
    let index = this.#waiting.length;
    while (index > 0 && (this.#waiting[index - 1] as Step).at <= at) index--;
    this.#waiting.splice(index, 0, { at, run });
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  note(who: string, what: () => string): void {
    this.trace?.push(`${((this.now - START) / SECOND).toFixed(3).padStart(9)} ${who.padEnd(6)} ${what()}`);
  }

  count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  fail(violation: string): void {
    if (this.violation === undefined) this.note("model", () => `BROKEN ${violation}`);
    this.violation ??= violation;
  }

  /** Takes steps until `story` has ended or a promise is broken. */
  run(story: Promise<void>): Promise<void> {
    let ended = false;
    story.then(
      () => {
        ended = true;
      },
      (error: Error) => this.fail(`error: ${error.stack}`),
    );
    return new Promise((resolve) => {
      const turn = (): void => {
        if (this.steps++ === MOST_STEPS) this.fail("rest: the work never ends");
        const step = ended || this.violation !== undefined ? undefined : this.#waiting.pop();
        if (!step) {
          if (!ended) this.fail("rest: nothing is left that could happen");
          resolve();
          return;
        }
        this.now = step.at;
        step.run();
        // Node runs every promise reaction before an immediate.
        setImmediate(turn);
      };
      setImmediate(turn);
    });
  }
}
