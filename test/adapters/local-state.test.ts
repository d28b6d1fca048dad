import { expect, onTestFinished, test, vi } from "vitest";
import { MemoryStore } from "../../shared/adapters/memory/store.ts";
import { Database } from "../../shared/adapters/sqlite/database.ts";
import { SqliteQueue } from "../../shared/adapters/sqlite/queue.ts";
import { SqliteStore } from "../../shared/adapters/sqlite/store.ts";
import { ANY } from "../../shared/model/store.ts";
import { auditContract } from "../contracts/audit.ts";
import { queueContract } from "../contracts/queue.ts";
import { storeContract } from "../contracts/store.ts";
import { teamsContract } from "../contracts/teams.ts";
import { seeded } from "../support/history.ts";
import { laneAt, many } from "../support/lanes.ts";
import { testFolder } from "../support/scenario.ts";

const PLACES = { perPeer: 16, total: 64, movingLanes: 64 };

function open(path = testFolder().at("test.db")) {
  const db = new Database(path);
  onTestFinished(() => db.close());
  return db;
}

storeContract("memory", (now) => new MemoryStore(now));
storeContract("SQLite", (now) => new SqliteStore(open(), now));
auditContract("SQLite", async (now) => new SqliteStore(open(), now));
teamsContract("SQLite", async (now) => new SqliteStore(open(), now));
queueContract("SQLite", () => new SqliteQueue(open(), "test", PLACES));

test("a full lane leaves room for the others", async () => {
  const queue = new SqliteQueue(open(), "test", { perPeer: 4, total: 64, movingLanes: 64 });
  const slow = Array.from({ length: 50 }, (_, n) => ({ body: "slow", group: `s${n}`, lane: laneAt("slow") }));
  await queue.send([...slow, { body: "fast", group: "f", lane: laneAt("fast") }]);
  const messages = await queue.receive(10, AbortSignal.timeout(5000));
  expect(messages.map(({ body }) => body).sort()).toEqual(["fast", "slow", "slow"]);
});

test("a quiet rule's message does not wait for a backlog's commit to fill, and hears of that commit first", async () => {
  const queue = new SqliteQueue(open(), "test", PLACES);
  const sendBusy = () => queue.send(many(1, () => laneAt("edge", "busy")));
  await Promise.all(Array.from({ length: 20 }, sendBusy));
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());

  const stored: string[] = [];
  const busy = sendBusy().then(() => stored.push("busy"));
  await new Promise(setImmediate);
  expect([stored, vi.getTimerCount()]).toEqual([[], 1]);
  await queue.send(many(1, () => laneAt("edge", "quiet"))).then(() => stored.push("quiet"));
  await busy;
  expect(stored).toEqual(["quiet", "busy"]);
});

test("what was out but not acknowledged comes again after a restart", async () => {
  const path = testFolder().at("test.db");
  const db = new Database(path);
  const queue = new SqliteQueue(db, "test", PLACES);
  await queue.send(["a", "b"].map((body) => ({ body, group: body })));
  const [a, b] = await queue.receive(10, AbortSignal.timeout(5000));
  await a.acknowledge();
  db.close();
  const again = await new SqliteQueue(open(path), "test", PLACES).receive(10, AbortSignal.timeout(5000));
  expect(again).toMatchObject([{ body: "b", received: b.received }]);
});

test("a database in use, or of a newer format, is refused by name", () => {
  const path = testFolder().at("test.db");
  const db = new Database(path);
  expect(() => new Database(path)).toThrow("another fairlead process is using it");
  db.define("PRAGMA user_version = 99");
  db.close();
  expect(() => new Database(path)).toThrow("format 99, which needs a newer fairlead");
});

test("a backlog too long for memory keeps its order, also while more arrives", async () => {
  const queue = new SqliteQueue(open(), "test", PLACES);
  const sent = Array.from({ length: 3000 }, (_, n) => ({ body: `${n}`, group: `g${n % 7}` }));
  await queue.send(sent.slice(0, 1500));
  const got = [];
  for (let next = 1500; got.length < sent.length; next += 5) {
    const sending = queue.send(sent.slice(next, next + 5));
    const messages = await queue.receive(100, AbortSignal.timeout(5000));
    got.push(...messages.map(({ body, group }) => ({ body, group })));
    await Promise.all([sending, ...messages.map((message) => message.acknowledge())]);
  }
  const byGroup = (list) => list.toSorted((a, b) => a.group.localeCompare(b.group));
  expect([byGroup(got), await queue.depth()]).toEqual([byGroup(sent), 0]);
});

test("a hint is dropped only while an equal one waits, and only an expendable one is lost in a crash", async () => {
  const path = testFolder().at("test.db");
  const db = new Database(path);
  const queue = new SqliteQueue(db, "test", PLACES);
  const hint = (body: string, expendable = false) => queue.send([{ body, group: body, droppable: true, expendable }]);
  await hint("a");
  await queue.receive(10, AbortSignal.timeout(5000));
  for (let repeat = 0; repeat < 100; repeat++) await hint("a");
  expect(await queue.depth()).toBe(2);
  await Promise.all([hint("b", true), hint("c", true), hint("c")]);
  db.close();
  const again = new SqliteQueue(open(path), "test", PLACES);
  const bodies = (await again.receive(10, AbortSignal.timeout(5000))).map(({ body }) => body);
  expect([bodies, await again.depth()]).toEqual([["a", "c"], 3]);
});

test("a write that throws leaves nothing behind, and the others of its commit go through in order", async () => {
  const db = open();
  db.define("CREATE TABLE numbers (n INTEGER)");
  const insert = db.prepare("INSERT INTO numbers VALUES (?)");
  const writes = [1, 2, 3, 4, 5].map((n) =>
    db.write(() => {
      insert.run(n);
      if (n % 2 === 0) throw new Error(`${n} is even`);
      return n;
    }),
  );
  const outcomes = await Promise.all(writes.map((write) => write.catch(({ message }) => message)));
  expect(outcomes).toEqual([1, "2 is even", 3, "4 is even", 5]);
  expect(db.prepare("SELECT n FROM numbers ORDER BY rowid").all().flat()).toEqual([1, 3, 5]);
});

test("a row that the disk has no room for fails alone", async () => {
  const db = open();
  const store = new SqliteStore(db);
  db.define("PRAGMA max_page_count = 20");
  const put = (id: string, bytes: number) => store.put({ partition: "p", id, value: new Uint8Array(bytes) }, null);
  const outcomes = await Promise.allSettled([put("a", 10), put("b", 200_000), put("c", 10)]);
  expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
});

test("after any writes, a row from memory is the row in the file", async () => {
  const random = seeded(1);
  const pick = <Item>(...items: Item[]) => items[Math.floor(random() * items.length)];
  let now = 1000;
  const store = new SqliteStore(open(), () => now);
  const keys = ["a", "b", "c"].map((id) => ({ partition: "p", id }));
  const writeAny = async () => {
    const key = pick(...keys);
    const etag = pick((await store.get(key))?.etag ?? "none", "stale");
    const times = { dueAt: pick(undefined, now), expiresAt: pick(undefined, now + 2) };
    const row = { ...key, ...times, tag: pick(undefined, "t"), value: new Uint8Array(pick(1, 5000)).fill(now) };
    await pick<() => Promise<unknown>>(
      () => store.put(row, pick(etag, null, ANY)),
      () => store.putAfter(pick(...keys), row),
      () => store.reschedule(key, etag, times),
      () => store.delete(key, pick(etag, ANY)),
    )();
  };
  const comparable = (row) => ({ ...row, value: Buffer.from(row.value).toString("hex") });
  for (; now < 1400; now++) {
    await Promise.all([writeAny(), writeAny(), writeAny()]);
    const got = (await Promise.all(keys.map((key) => store.get(key)))).filter(Boolean);
    expect(got.map(comparable)).toEqual((await store.range("p", { from: "a", to: "c", limit: 3 })).map(comparable));
  }
});

test("a row whose commit is rolled back is not read from memory either", async () => {
  const db = open();
  const store = new SqliteStore(db);
  const key = { partition: "p", id: "a" };
  const etag = await store.put({ ...key, value: Buffer.from("kept") }, null);
  // A deferred constraint fails at the commit, after the row's statement has succeeded.
  db.define(`PRAGMA foreign_keys = ON;
    CREATE TABLE orphans (id INTEGER PRIMARY KEY, parent REFERENCES orphans DEFERRABLE INITIALLY DEFERRED);
    CREATE TRIGGER spoil AFTER UPDATE ON records BEGIN INSERT INTO orphans VALUES (1, 2); END`);
  await expect(store.put({ ...key, value: Buffer.from("lost") }, etag)).rejects.toThrow("FOREIGN KEY");
  expect(await store.get(key)).toMatchObject({ etag });
});
