interface Call<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

export interface BatchWork<Item, Result> {
  /** The share of a full batch that one item takes. */
  shareOf(item: Item): number;
  /** Gives one result for each item. */
  run(items: Item[]): Promise<Result[]>;
}

/**
 * Runs one batch at a time, in the order of the calls. Calls that come meanwhile form the next, so the busier a process is,
 * the more work shares each round trip and each sync of the database's disk.
 */
export class Batches<Item, Result> {
  readonly #work: BatchWork<Item, Result>;
  readonly #waiting: Call<Item, Result>[] = [];
  #isRunning = false;

  constructor(work: BatchWork<Item, Result>) {
    this.#work = work;
  }

  add(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ item, resolve, reject });
      if (!this.#isRunning) void this.#runAll();
    });
  }

  async #runAll(): Promise<void> {
    this.#isRunning = true;
    do {
      await new Promise(setImmediate);
      const calls = this.#takeBatch();
      try {
        const results = await this.#work.run(calls.map(({ item }) => item));
        for (const [index, { resolve }] of calls.entries()) resolve(results[index] as Result);
      } catch (error) {
        // No item is invalid, so the database is away or locked. Those who wait would otherwise time out one batch after
        // another, and a queue would take a later message without an earlier one.
        for (const { reject } of [...calls, ...this.#waiting.splice(0)]) reject(error);
      }
    } while (this.#waiting.length > 0);
    this.#isRunning = false;
  }

  #takeBatch(): Call<Item, Result>[] {
    let [count, filled] = [0, 0];
    for (const { item } of this.#waiting) {
      count++;
      filled += this.#work.shareOf(item);
      if (filled >= 1) break;
    }
    return this.#waiting.splice(0, count);
  }
}

/** Many values as one binary parameter, which spares spelling out their bytes. SQL cuts them apart with `substring`. */
export class Bytes {
  readonly #parts: Uint8Array[] = [];
  #length = 0;

  add(part: Uint8Array): { start: number; length: number } {
    const start = this.#length + 1;
    this.#parts.push(part);
    this.#length += part.length;
    return { start, length: part.length };
  }

  joined(): Buffer {
    return Buffer.concat(this.#parts, this.#length);
  }
}
