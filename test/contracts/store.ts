import { randomBytes, randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { ANY, MAX_VALUE_BYTES, type Store } from "../../shared/model/store.ts";

export async function collect<Item>(items: AsyncIterable<Item>) {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

const bytes = (text: string) => Buffer.from(text);
const text = (row) => row && Buffer.from(row.value).toString();

/** What every Store must do. `open` gives an empty one that reads the time from `now`. */
export function storeContract(name: string, open: (now: () => number) => Promise<Store> | Store) {
  async function setUp() {
    const clock = { now: Date.now() };
    return { clock, store: await open(() => clock.now), key: { partition: `test/${randomUUID()}`, id: "a" } };
  }

  describe(`${name} as a store`, () => {
    test("gives back any bytes, up to the largest value, with the row's times and tag", async () => {
      const { store, key, clock } = await setUp();
      expect(await store.get(key)).toBeUndefined();
      const value = Buffer.concat([Buffer.of(0, 255, 0), randomBytes(MAX_VALUE_BYTES - 3)]);
      const index = { tag: "t", dueAt: clock.now + 1, expiresAt: clock.now + 60_123 };
      const etag = await store.put({ ...key, ...index, value }, null);
      const row = await store.get(key);
      expect(row).toMatchObject({ ...key, ...index, etag });
      expect(value.equals(row.value)).toBe(true);
    });

    test("a listing and a range give each row just as it is read alone", async () => {
      const { store, key, clock } = await setUp();
      const rows = [
        { id: "a", value: Buffer.of(0, 255, 0) },
        { id: 'b"\\', value: Buffer.of(0xef, 0xbb, 0xbf, 0xc3), tag: 't"\\', dueAt: clock.now + 1 / 3 },
        { id: "c", value: randomBytes(MAX_VALUE_BYTES), dueAt: 0, expiresAt: clock.now + 60_000 + 1 / 7 },
        { id: "d", value: Buffer.of(0) },
      ].map((row) => ({ ...key, ...row }));
      for (const row of rows) await store.put(row, ANY);
      const seen = (found) => found.map((row) => ({ ...row, value: Buffer.from(row.value).toString("hex") }));
      const alone = seen(await Promise.all(rows.map((row) => store.get(row))));
      expect(alone.map(({ value }) => value)).toEqual(rows.map(({ value }) => value.toString("hex")));
      expect(seen(await collect(store.list(key.partition)))).toEqual(alone);
      expect(seen(await store.range(key.partition, { from: "a", to: "z", limit: 10 }))).toEqual(alone);
    });

    test("writes only when the condition holds, and never repeats an etag", async () => {
      const { store, key } = await setUp();
      const put = (value: string, condition) => store.put({ ...key, value: bytes(value) }, condition);
      expect(await put("never", "some-etag")).toBeUndefined();
      const first = await put("one", null);
      expect(await put("never", null)).toBeUndefined();
      const second = await put("two", first);
      expect(await put("never", first)).toBeUndefined();
      expect(text(await store.get(key))).toBe("two");
      const third = await put("two", ANY);
      await store.delete(key, ANY);
      const fourth = await put("one", null);
      expect(new Set([first, second, third, fourth, undefined]).size).toBe(5);
    });

    test("lets exactly one of many racing writers win", async () => {
      const { store, key } = await setUp();
      let etag = null;
      for (let round = 0; round < 3; round++) {
        const tries = Array.from({ length: 8 }, (_, n) => store.put({ ...key, value: bytes(`${n}`) }, etag));
        const results = await Promise.all(tries);
        expect(results.filter(Boolean)).toHaveLength(1);
        expect(text(await store.get(key))).toBe(String(results.findIndex(Boolean)));
        etag = results.find(Boolean);
      }
    });

    test("takes many calls at once, also for one key", async () => {
      const { store, key } = await setUp();
      const keys = Array.from({ length: 130 }, (_, n) => ({ ...key, id: `k${n % 110}` }));
      await Promise.all(keys.map((each) => store.put({ ...each, value: bytes(each.id) }, ANY)));
      expect((await Promise.all(keys.map((each) => store.get(each)))).map(text)).toEqual(keys.map(({ id }) => id));
    });

    test("deletes only the version that was read", async () => {
      const { store, key } = await setUp();
      const old = await store.put({ ...key, value: bytes("old") }, ANY);
      const current = await store.put({ ...key, value: bytes("new") }, ANY);
      expect(await store.delete(key, old)).toBe(false);
      expect(await store.delete(key, current)).toBe(true);
      expect(await store.get(key)).toBeUndefined();
      expect(await store.delete(key, ANY)).toBe(true);
    });

    test("reschedules without touching the value, the tag or the etag", async () => {
      const { store, key, clock } = await setUp();
      const etag = await store.put({ ...key, value: bytes("v"), tag: "t", dueAt: clock.now }, null);
      expect(await store.reschedule(key, "stale", {})).toBe(false);
      expect(await store.reschedule({ ...key, id: "absent" }, etag, { dueAt: 1 })).toBe(false);
      expect(await store.reschedule(key, etag, { expiresAt: clock.now + 5000 })).toBe(true);
      const row = await store.get(key);
      expect([text(row), row.tag, row.etag, row.dueAt, row.expiresAt]).toEqual([
        "v",
        "t",
        etag,
        undefined,
        clock.now + 5000,
      ]);
      expect(await store.due(clock.now, 10)).toEqual([]);
    });

    test("lists one partition by prefix, in order, over several pages", async () => {
      const { store, key } = await setUp();
      const ids = Array.from({ length: 230 }, (_, n) => `x.${String(n).padStart(3, "0")}`);
      const rows = [...ids, "x", "x-1", "y"].map((id) => ({ ...key, id, value: randomBytes(6000) }));
      await Promise.all([...rows, { ...rows[0], partition: `${key.partition}2` }].map((row) => store.put(row, ANY)));
      const listed = async (prefix?: string) => (await collect(store.list(key.partition, prefix))).map(({ id }) => id);
      expect(await listed("x.")).toEqual(ids);
      expect(await listed()).toEqual(["x", "x-1", ...ids, "y"]);
    });

    test("gives the first living rows of a range, both ends included", async () => {
      const { store, key, clock } = await setUp();
      for (const id of ["a", "b", "b/1", "c", "d", "e"]) {
        await store.put({ ...key, id, value: bytes(id), expiresAt: id === "b/1" ? clock.now + 1 : undefined }, ANY);
      }
      await store.put({ partition: `${key.partition}x`, id: "b", value: bytes("other") }, ANY);
      clock.now += 1;
      const range = async (from, to, limit) => (await store.range(key.partition, { from, to, limit })).map(text);
      expect(await range("b", "d", 10)).toEqual(["b", "c", "d"]);
      expect(await range("b", "d", 2)).toEqual(["b", "c"]);
      expect(await range(" ", "\x7f", 10)).toEqual(["a", "b", "c", "d", "e"]);
      expect(await range("d", "b", 10)).toEqual([]);
    });

    test("finds what is due, the longest overdue first", async () => {
      const { store, key, clock } = await setUp();
      const dues = { later: clock.now + 1, now: clock.now, old: clock.now - 900, mid: clock.now - 5, never: undefined };
      for (const [id, dueAt] of Object.entries(dues)) await store.put({ ...key, id, dueAt, value: bytes("") }, ANY);
      const due = async (limit: number) => (await store.due(clock.now, limit)).map(({ id }) => id);
      await expect.poll(() => due(10)).toEqual(["old", "mid", "now"]);
      expect(await due(2)).toEqual(["old", "mid"]);
    });

    test("finds rows by tag, the last written first", async () => {
      const { store, key, clock } = await setUp();
      for (const [id, tag] of [
        ["a", "x"],
        ["b", "x"],
        ["c", "y"],
        ["d", "x"],
        ["a", "x"],
        ["d", undefined],
      ]) {
        clock.now += 10;
        await store.put({ ...key, id, tag, value: bytes("v") }, ANY);
      }
      await expect.poll(() => collect(store.find("x"))).toEqual([key, { ...key, id: "b" }]);
    });

    test("a conditional write replaces a row's tag and times, and counts as the last written", async () => {
      const { store, key, clock } = await setUp();
      const put = (id: string, condition, index = {}) => {
        clock.now += 10;
        return store.put({ ...key, id, ...index, value: bytes("v") }, condition);
      };
      const tag = key.partition;
      const first = await put("a", null, { tag, dueAt: clock.now });
      await put("b", null, { tag });
      expect(await put("a", "some-etag", { tag })).toBeUndefined();
      const second = await put("a", first, { tag, dueAt: clock.now });
      await expect.poll(() => collect(store.find(tag))).toEqual([key, { ...key, id: "b" }]);
      await put("a", second);
      const row = await store.get(key);
      expect([row.tag, row.dueAt]).toEqual([undefined, undefined]);
      await expect.poll(() => collect(store.find(tag))).toEqual([{ ...key, id: "b" }]);
    });

    test("scans every living row once, in pages, also while the rows that it has given are deleted", async () => {
      const { store, key, clock } = await setUp();
      const keys = ["a", "b", "c"].flatMap((part) =>
        ["1", "2", "3"].map((id) => ({ partition: key.partition + part, id })),
      );
      for (const each of keys) await store.put({ ...each, tag: "t", value: bytes("v") }, null);
      await store.put({ ...key, value: bytes("old"), expiresAt: clock.now + 1 }, null);
      clock.now += 1;
      const seen = [];
      for (let page = await store.scan(undefined, 4); ; page = await store.scan(page.next, 4)) {
        expect(page.rows.length).toBeLessThanOrEqual(4);
        const rows = page.rows.filter(({ partition }) => partition.startsWith(key.partition));
        seen.push(...rows.map((row) => [row.partition, row.id, row.tag, text(row)].join()));
        for (const row of rows) await store.delete(row, ANY);
        if (!page.next) break;
      }
      expect(seen.sort()).toEqual(keys.map(({ partition, id }) => [partition, id, "t", "v"].join()));
    });

    test("treats an expired row as absent", async () => {
      const { store, key, clock } = await setUp();
      const etag = await store.put({ ...key, value: bytes("v"), expiresAt: clock.now + 1000 }, null);
      await store.put({ ...key, id: "kept", value: bytes("v") }, null);
      clock.now += 1000;
      expect(await store.get(key)).toBeUndefined();
      expect(await store.put({ ...key, value: bytes("no") }, etag)).toBeUndefined();
      expect(await store.reschedule(key, etag, {})).toBe(false);
      expect((await collect(store.list(key.partition))).map(({ id }) => id)).toEqual(["kept"]);
      expect(await store.put({ ...key, value: bytes("again") }, null)).toBeDefined();
      await store.collect();
      expect((await collect(store.list(key.partition))).map(text)).toEqual(["again", "v"]);
    });
  });
}
