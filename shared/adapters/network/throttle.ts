// Leaves a server alone for as long as it asks.
import { setTimeout as sleep } from "node:timers/promises";
import { backOff } from "../../helpers/back-off.ts";

const LONGEST_WAIT_MS = 3000;
const MOST_TRIES = 3;
const HOUR_MS = 3_600_000;
const LONGEST_PAUSE_MS = 6 * HOUR_MS;

interface Reply {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  body: unknown;
}

export interface Throttled<Answer> {
  /** During a pause, the answer that asked for it. */
  answer: Answer;
  /** Until when nothing is sent. Undefined unless the server asked for a pause. */
  pausedUntil: number | undefined;
}

interface Pause<Answer> extends Throttled<Answer> {
  pausedUntil: number;
  /** The time of the first answer in an unbroken row of such answers. */
  since: number;
}

export class Throttle<Answer extends Reply> {
  readonly #firstPauseMs: number;
  readonly #longestPauseMs: number;
  readonly #now: () => number;
  readonly #pauses = new Map<string, Pause<Answer>>();
  #tidiedAt = 0;

  /** Where a server names no time, the pause is at least `firstPauseMs`, and grows while the server goes on refusing. */
  constructor(firstPauseMs: number, now: () => number = Date.now, longestPauseMs: number = HOUR_MS) {
    this.#longestPauseMs = longestPauseMs;
    this.#firstPauseMs = firstPauseMs;
    this.#now = now;
  }

  /** Undefined unless the scope is paused now. */
  pausedUntil(scope: string): number | undefined {
    const until = this.#pauses.get(scope)?.pausedUntil ?? 0;
    return this.#now() < until ? until : undefined;
  }

  /** A short Retry-After is waited for. During a longer one, no request of the same `scope` is sent. */
  async send(scope: string, signal: AbortSignal, request: () => Promise<Answer>): Promise<Throttled<Answer>> {
    for (let tries = 1; ; tries++) {
      const earlier = this.#pauses.get(scope);
      if (earlier && this.#now() < earlier.pausedUntil) return earlier;
      const answer = await request();
      const now = this.#now();
      if (!asksForPause(answer)) {
        // A request that was sent beside this one may have started a new pause.
        if (this.#pauses.get(scope) === earlier) this.#pauses.delete(scope);
        return { answer, pausedUntil: undefined };
      }
      const statedMs = statedPauseMs(answer, now);
      if (statedMs !== undefined && statedMs <= LONGEST_WAIT_MS && tries < MOST_TRIES) {
        // An abort is for the next request to report, in its caller's terms.
        await sleep(stretched(statedMs), undefined, { signal }).catch(() => {});
        continue;
      }
      const since = earlier?.since ?? now;
      const pauseMs = statedMs ?? stretched(backOff(now, since, this.#firstPauseMs, this.#longestPauseMs) - now);
      const pause = { answer, since, pausedUntil: now + pauseMs };
      this.#pauses.set(scope, pause);
      this.#tidy(now);
      return pause;
    }
  }

  #tidy(now: number): void {
    if (now - this.#tidiedAt < HOUR_MS) return;
    this.#tidiedAt = now;
    for (const [scope, { pausedUntil }] of this.#pauses) if (pausedUntil < now - HOUR_MS) this.#pauses.delete(scope);
  }
}

/** GitHub's limits may be a 403: see "Rate limits for the REST API" in its docs. */
function asksForPause({ status, headers, body }: Reply): boolean {
  if (status === 429) return true;
  if (headers["retry-after"]) return status === 503 || status === 403;
  if (status !== 403) return false;
  return headers["x-ratelimit-remaining"] === "0" || (Buffer.isBuffer(body) && body.includes("secondary rate limit"));
}

function statedPauseMs({ headers }: Reply, now: number): number | undefined {
  const after = String(headers["retry-after"]);
  const reset = headers["x-ratelimit-remaining"] === "0" ? Number(headers["x-ratelimit-reset"]) * 1000 : Number.NaN;
  const until = /^\d+$/.test(after) ? now + Number(after) * 1000 : Date.parse(after) || reset;
  return Number.isNaN(until) ? undefined : Math.min(Math.max(until - now, 0), LONGEST_PAUSE_MS);
}

/** Longer by up to a half, so that those who were refused together do not return together. */
function stretched(ms: number): number {
  return Math.round(ms * (1 + Math.random() / 2));
}
