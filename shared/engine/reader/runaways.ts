// Keeps a script that runs out of time again and again from stalling the process, without stopping its good inputs.

import { withShareOfLimit } from "../../helpers/processor-time.ts";
import { CUT_SHORT, Halt } from "../../model/halt.ts";
import type { Reason } from "../../model/problem.ts";
import type { Guard, Script } from "../../model/source.ts";
import type { Overrun } from "../store/records.ts";

/** After this many time-outs a script is restrained: it has its whole limit only now and then. */
const STRIKES = 3;
const SHORT_SHARE = 1 / 20;
const FIRST_PAUSE_MS = 10_000;
const LONGEST_PAUSE_MS = 300_000;
const FORGOTTEN_AFTER_MS = 2 * LONGEST_PAUSE_MS;
const MOST_REMEMBERED = 10_000;

/** Its time-outs that still count. */
export function strikesOf(overrun: Overrun | undefined, now: number): number {
  // A clock that steps back must not prolong anything.
  return Math.abs(now - (overrun?.at ?? 0)) < FORGOTTEN_AFTER_MS ? (overrun?.strikes ?? 0) : 0;
}

export function isRestrained(overrun: Overrun, now: number): boolean {
  return strikesOf(overrun, now) >= STRIKES;
}

function hasWholeLimit(overrun: Overrun | undefined, now: number): boolean {
  const beyond = strikesOf(overrun, now) - STRIKES;
  return beyond < 0 || Math.abs(now - (overrun?.at ?? 0)) >= Math.min(FIRST_PAUSE_MS * 2 ** beyond, LONGEST_PAUSE_MS);
}

function isTimeOut(error: unknown): error is Halt {
  return error instanceof Halt && error.reason.code === "TimeLimit";
}

export class Runaways {
  readonly #now: () => number;
  readonly #save: (overrun: Overrun) => void;
  /** This process's own time-outs count at once, also for work that read the store before them. */
  readonly #own = new Map<string, { overrun: Overrun; number: number }>();
  #count = 0;
  /** Work for which the short limit is known to be too little. */
  readonly #cutShort = new Set<string>();

  constructor(now: () => number, save: (overrun: Overrun) => void) {
    this.#now = now;
    this.#save = save;
  }

  /** `work` names work that comes back unchanged, so that the short limit is spent on it only once. */
  async guard(read: () => Promise<Overrun[]>, work: string | undefined): Promise<Guard> {
    const known = this.#count;
    const stored = await read();
    return (script, run) => {
      const own = this.#own.get(script.key);
      const overrun = (own && own.number > known ? [own.overrun] : stored).find(
        (each) => each.script === script.key && each.revision === script.revision,
      );
      if (overrun && !hasWholeLimit(overrun, this.#now())) return this.#runBriefly(script, work, run);
      try {
        return run();
      } catch (error) {
        if (isTimeOut(error)) this.#strike(script, overrun, error.reason);
        throw error;
      }
    };
  }

  #runBriefly<Result>({ key, revision }: Script, work: string | undefined, run: () => Result): Result {
    const name = `${key} ${revision} ${work}`;
    if (!this.#cutShort.has(name)) {
      try {
        return withShareOfLimit(SHORT_SHARE, run);
      } catch (error) {
        if (!isTimeOut(error)) throw error;
      }
      if (this.#cutShort.size === MOST_REMEMBERED) this.#cutShort.clear();
      if (work !== undefined) this.#cutShort.add(name);
    }
    const message = `${key} keeps hitting the time limit, so this was stopped early; it gets the whole limit in its turn`;
    throw new Halt("Wait", { code: CUT_SHORT, message });
  }

  #strike({ key, revision }: Script, earlier: Overrun | undefined, reason: Reason): void {
    const at = this.#now();
    const overrun = { script: key, revision, reason, at, strikes: strikesOf(earlier, at) + 1 };
    this.#own.set(key, { overrun, number: ++this.#count });
    this.#save(overrun);
  }
}
