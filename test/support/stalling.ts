import { expect } from "vitest";
import { tableOf } from "../../shared/engine/store/tables.ts";

/** The store, with `replacement` in place of one method. */
export function replacing(store, method: string, replacement: (...given) => unknown) {
  return new Proxy(store, { get: (target, name) => (name === method ? replacement : target[name]?.bind(target)) });
}

/** The store, with something that happens just before the first call of `method` for whose arguments `isMeant` holds. */
export function stalling(store, method: string, isMeant: (...given) => boolean, meanwhile: () => Promise<unknown>) {
  let hasStalled = false;
  const stall = () => {
    hasStalled = true;
    return meanwhile();
  };
  async function call(...given) {
    if (!hasStalled && isMeant(...given)) await stall();
    return store[method](...given);
  }
  async function* list(...given) {
    if (!hasStalled && isMeant(...given)) await stall();
    yield* store.list(...given);
  }
  return replacing(store, method, method === "list" ? list : call);
}

/** The store of a worker that dies while a write to `table` is on its way. `land` lets that write arrive. */
export function dyingInWrite(store, table: string) {
  let land: () => Promise<unknown>;
  const put = (row, condition) => {
    if (tableOf(row) !== table) return store.put(row, condition);
    land = () => store.put(row, condition);
    return new Promise(() => {});
  };
  return {
    store: replacing(store, "put", put),
    reached: () => expect.poll(() => land).toBeDefined(),
    land: () => land(),
  };
}
