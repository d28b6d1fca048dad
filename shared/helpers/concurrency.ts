import { setTimeout } from "node:timers/promises";

const WIDTH = 16;

/** Works on several items at once. After a failure it starts no more, lets the rest end, and throws. */
export async function forEach<Item>(
  items: Iterable<Item> | AsyncIterable<Item>,
  work: (item: Item) => Promise<unknown>,
  width: number = WIDTH,
): Promise<void> {
  const running = new Set<Promise<void>>();
  const failures: unknown[] = [];
  try {
    for await (const item of items) {
      const started: Promise<void> = work(item).then(
        () => void running.delete(started),
        (error: unknown) => void failures.push(error),
      );
      if (running.add(started).size >= width) await Promise.race(running);
      if (failures.length > 0) break;
    }
  } finally {
    await Promise.all(running);
  }
  if (failures.length > 0) throw failures[0];
}

/** Runs tasks side by side. The first failure aborts the others, and is thrown once they have ended. */
export async function together(stop: AbortSignal, tasks: ((signal: AbortSignal) => Promise<void>)[]): Promise<void> {
  const failed = new AbortController();
  const signal = AbortSignal.any([stop, failed.signal]);
  await Promise.all(tasks.map((task) => task(signal).catch((error: unknown) => failed.abort(error))));
  failed.signal.throwIfAborted();
}

/** Ends early, without an error, when the signal aborts. */
export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return setTimeout(ms, undefined, { signal }).catch(() => {});
}
