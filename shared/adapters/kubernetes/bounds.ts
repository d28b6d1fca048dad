import type { IncomingMessage } from "node:http";
import { sleep } from "../../helpers/concurrency.ts";

/** How much one cluster's answers may cost this process. */
export interface Bounds {
  /** Of one answer, or of one event of a watch. */
  answerBytes: number;
  /** Of all the answers and events that have begun to arrive, and have not ended. */
  heldBytes: number;
  /** Of all that the cluster says about the kinds that it serves. */
  discoveryBytes: number;
  listingBytes: number;
  listingPages: number;
  /** Over all watches. Faster changes wait in the cluster. */
  changesPerSecond: number;
  /** Of the runs of helm that may go on at once. Helm waits for minutes on a cluster that stalls. */
  programShare: number;
  /** Why an answer with this head is not to be read, if so. */
  objectionTo(response: IncomingMessage): string | undefined;
}

/** For an API server that has proved who it is, and that someone gave us credentials for. */
export const UNBOUNDED: Bounds = {
  answerBytes: Infinity,
  heldBytes: Infinity,
  discoveryBytes: Infinity,
  listingBytes: Infinity,
  listingPages: Infinity,
  changesPerSecond: Infinity,
  programShare: 1,
  objectionTo: () => undefined,
};

/** Keeping a piece costs about this much, however short it is. */
const LEAST_PIECE_BYTES = 256;
/** So many seconds' worth of changes may come at once. */
const BURST_SECONDS = 10;

export class TooLarge extends Error {
  override readonly name = "TooLarge";

  constructor(what: string, bytes: number) {
    super(`${what} is larger than ${bytes / 2 ** 20} MiB`);
  }
}

/** The pieces of one answer, or of one event, while more are awaited. */
export interface Hold {
  /** Throws a TooLarge. */
  add(bytes: number): void;
  release(): void;
}

/** What one cluster has used of its bounds. */
export class Budget {
  readonly bounds: Bounds;
  #heldBytes = 0;
  #changesPaidUntil = -Infinity;

  constructor(bounds: Bounds) {
    this.bounds = bounds;
  }

  hold(): Hold {
    const { answerBytes, heldBytes } = this.bounds;
    let own = 0;
    return {
      add: (bytes) => {
        const cost = Math.max(bytes, LEAST_PIECE_BYTES);
        own += cost;
        this.#heldBytes += cost;
        if (own > answerBytes) throw new TooLarge("an answer", answerBytes);
        if (this.#heldBytes > heldBytes) throw new TooLarge("the sum of its unfinished answers", heldBytes);
      },
      release: () => {
        this.#heldBytes -= own;
        own = 0;
      },
    };
  }

  /** Waits until so many more changes are within the rate, or until the signal aborts. */
  async pace(changes: number, signal: AbortSignal): Promise<void> {
    const now = performance.now();
    const from = Math.max(this.#changesPaidUntil, now - 1000 * BURST_SECONDS);
    this.#changesPaidUntil = from + (1000 * changes) / this.bounds.changesPerSecond;
    if (this.#changesPaidUntil > now) await sleep(this.#changesPaidUntil - now, signal);
  }
}
