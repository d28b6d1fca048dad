/** How much a cache holds. Beyond that, what was used longest ago goes. */
export interface Room<Value> {
  total: number;
  /** A value that is still loading counts as 1. */
  sizeOf(value: Value): number;
}

interface Entry<Value> {
  askedAt: number;
  value: Promise<Value>;
  size: number;
  loaded?: { value: Value };
}

/** Values that are loaded on demand and kept for a while. Callers that ask at once share a load, and no failure is kept. */
export class Cache<Value> {
  readonly #entries = new Map<string, Entry<Value>>();
  readonly #now: () => number;
  readonly #maxAgeMs: number;
  readonly #room: Room<Value>;
  #size = 0;
  /** Most caches are asked for one key again and again, which then need not be moved to the end. */
  #last: Entry<Value> | undefined;

  constructor(now: () => number, maxAgeMs = Infinity, room: Room<Value> = { total: 20_000, sizeOf: () => 1 }) {
    this.#now = now;
    this.#maxAgeMs = maxAgeMs;
    this.#room = room;
  }

  /** A value that was asked for before `since` is loaded again, however young it is. */
  get(key: string, load: () => Promise<Value>, since = -Infinity): Promise<Value> {
    const known = this.#entries.get(key);
    // The clock may have stepped back.
    const isFresh = known && known.askedAt >= since && Math.abs(this.#now() - known.askedAt) < this.#maxAgeMs;
    const entry = isFresh ? known : this.#begin(key, load);
    if (entry === this.#last) return entry.value;
    this.forget(key);
    this.#last = entry;
    this.#entries.set(key, entry);
    this.#grow(entry.size);
    return entry.value;
  }

  /** A value that has been loaded, however old. Asking in this way does not count as a use. */
  peek(key: string): Value | undefined {
    return this.#entries.get(key)?.loaded?.value;
  }

  forget(key: string): void {
    const entry = this.#entries.get(key);
    if (entry === this.#last) this.#last = undefined;
    this.#size -= entry?.size ?? 0;
    this.#entries.delete(key);
  }

  /** Leaves alone the values that are still loading. */
  forgetWhere(isStale: (value: Value) => boolean): void {
    for (const [key, { loaded }] of this.#entries) if (loaded && isStale(loaded.value)) this.forget(key);
  }

  /** How long a value has been loading, or 0 where no load is under way. */
  loadingMs(key: string): number {
    const entry = this.#entries.get(key);
    return entry && !entry.loaded ? this.#now() - entry.askedAt : 0;
  }

  #begin(key: string, load: () => Promise<Value>): Entry<Value> {
    const entry: Entry<Value> = { askedAt: this.#now(), value: load(), size: 1 };
    const isKept = (): boolean => this.#entries.get(key) === entry;
    entry.value.then(
      (value) => {
        if (!isKept()) return;
        entry.loaded = { value };
        entry.size = this.#room.sizeOf(value);
        this.#grow(entry.size - 1);
      },
      () => isKept() && this.forget(key),
    );
    return entry;
  }

  #grow(by: number): void {
    this.#size += by;
    if (this.#size <= this.#room.total) return;
    // A tenth goes at once, since each search for a Map's oldest entry passes all that were deleted before that entry.
    for (const key of this.#entries.keys()) {
      if (this.#size <= 0.9 * this.#room.total) break;
      this.forget(key);
    }
  }
}

/** For values that are made at once and never change. A map that has reached `most` entries starts afresh. */
export function cachedIn<Value>(known: Map<string, Value>, most: number, key: string, make: () => Value): Value {
  const found = known.get(key);
  if (found !== undefined) return found;
  const made = make();
  if (known.size >= most) known.clear();
  known.set(key, made);
  return made;
}

/** For what follows from an object that nobody alters. The result is kept for as long as that object lives. */
export function onceForEach<Holder extends object, Value>(make: (holder: Holder) => Value): (holder: Holder) => Value {
  const known = new WeakMap<Holder, Value>();
  return (holder) => {
    if (!known.has(holder)) known.set(holder, make(holder));
    return known.get(holder) as Value;
  };
}
