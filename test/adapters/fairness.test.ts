// The local queues under load. A message that a test does not acknowledge is one that hangs.
import fc from "fast-check";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { paced } from "../../shared/adapters/queues/paced.ts";
import { bounded } from "../../shared/adapters/sqlite/bounded.ts";
import { Database } from "../../shared/adapters/sqlite/database.ts";
import { SqliteQueue } from "../../shared/adapters/sqlite/queue.ts";
import { Scheduler } from "../../shared/helpers/scheduler/index.ts";
import { bodies, laneAt, many } from "../support/lanes.ts";
import { testFolder } from "../support/scenario.ts";

const PLACES = { perPeer: 16, total: 64, movingLanes: 64 };

// On a slow machine, what a test has taken would otherwise come to count as hanging.
beforeEach(() => {
  vi.useFakeTimers({ toFake: ["Date", "performance"] });
  return () => void vi.useRealTimers();
});

function open(path = testFolder().at("test.db")) {
  const db = new Database(path);
  let isOpen = true;
  const close = () => {
    if (isOpen) db.close();
    isOpen = false;
  };
  onTestFinished(close);
  return { db, close, path, queue: new SqliteQueue(db, "test", PLACES) };
}

const quiet = (lane, more = {}) => many(1, () => lane, { body: "quiet", ...more });

/** All that the queue hands out without any message being acknowledged. */
function takeAll(queue, max = Infinity) {
  const stop = new AbortController();
  const taken = queue.receive(max, stop.signal);
  stop.abort();
  return taken;
}

const CROWDS = [
  { crowd: "one rule in its cluster", laneOf: () => laneAt("home") },
  { crowd: "15 rules in its cluster", laneOf: (n) => laneAt("home", `r${n % 15}`) },
  { crowd: "the retries of 1,000 rules in its cluster", laneOf: (n) => laneAt("home", `r${n % 1000}`, true) },
  { crowd: "one rule in 1,000 clusters", laneOf: (n) => laneAt(`c${n % 1000}`) },
  { crowd: "its own rule in 30 other clusters", laneOf: (n) => laneAt(`c${n % 30}`, "quiet") },
  { crowd: "50 rules in 60 clusters", laneOf: (n) => laneAt(`c${n % 60}`, `r${Math.floor(n / 60)}`) },
];

test.each(CROWDS)("a quiet rule gets a place at once, although all hangs for $crowd", async ({ laneOf }) => {
  const { queue } = open();
  await queue.send(many(3000, laneOf));
  expect((await takeAll(queue)).length).toBeGreaterThan(0);
  await queue.send(quiet(laneAt("home", "quiet")));
  expect(bodies(await takeAll(queue))).toEqual(["quiet"]);
});

/** Stops the queue's timers too. `pass` lets time go by, and gives what is handed out meanwhile. */
function withStoppedTime(queue) {
  vi.useRealTimers();
  vi.useFakeTimers({ toFake: ["Date", "performance", "setTimeout"] });
  return async function pass(ms: number) {
    const taken = [];
    for (let passed = 0; passed < ms; passed += 125) {
      vi.advanceTimersByTime(125);
      taken.push(...(await takeAll(queue)));
    }
    return taken;
  };
}

test.each([
  { crowd: "1,000 rules in its cluster", laneOf: (n) => laneAt("home", `r${n}`), atATime: 8 },
  { crowd: "its own rule in 1,000 other clusters", laneOf: (n) => laneAt(`c${n}`, "quiet"), atATime: 32 },
])("those that hang for $crowd make way every half second, and then hold up nobody", async ({ laneOf, atATime }) => {
  const { queue } = open();
  await queue.send(many(1000, laneOf));
  const pass = withStoppedTime(queue);
  expect((await takeAll(queue)).length).toBeLessThanOrEqual(32);
  expect(await pass(375)).toEqual([]);
  expect(await pass(125)).toHaveLength(atATime);
  await pass(500 * (1000 / atATime));
  await queue.send(quiet(laneAt("home", "quiet"), { expendable: true }));
  expect(bodies(await takeAll(queue))).toEqual(["quiet"]);
});

test("a fan-out to clusters that answer never has more than its share of them in hand", async () => {
  const { queue } = open();
  await queue.send(many(500, (n) => laneAt(`c${n}`), { expendable: true }));
  const pass = withStoppedTime(queue);
  const inHand = await takeAll(queue);
  while (inHand.length > 0) {
    expect(inHand.length).toBeLessThanOrEqual(32);
    await Promise.all(inHand.splice(0, 4).map((message) => message.acknowledge()));
    inHand.push(...(await pass(125)));
  }
  expect(await queue.depth()).toBe(0);
});

test("clusters that hang among those that answer give up their rule's places after three seconds", async () => {
  const { queue } = open();
  await queue.send(many(500, (n) => laneAt(`c${n}`), { expendable: true }));
  const pass = withStoppedTime(queue);
  let answering = (await takeAll(queue)).slice(31);
  const counts = [];
  for (let step = 0; step < 24; step++) {
    await Promise.all(answering.map((message) => message.acknowledge()));
    answering = await pass(125);
    counts.push(answering.length);
  }
  expect(counts).toEqual([...Array(23).fill(1), 32]);
});

test("a receiver that waits is woken when those ahead of it turn out to hang", async () => {
  vi.useRealTimers();
  const { queue } = open();
  await queue.send(many(40, (n) => laneAt(`c${n}`)));
  let taken = 0;
  while (taken < 40) taken += (await queue.receive(40, new AbortController().signal)).length;
  expect(taken).toBe(40);
});

test.each([
  { crowd: "one rule", laneOf: () => laneAt("home") },
  { crowd: "300 rules", laneOf: (n) => laneAt("home", `r${n % 300}`) },
  { crowd: "one rule under 3,000 publishers' names", laneOf: (n) => laneAt(`p${n}`) },
])("a quiet rule has one of the next two turns, behind a backlog of $crowd", async ({ laneOf }) => {
  const { queue } = open();
  await queue.send(many(3000, laneOf));
  // Until each rule has had its first turn, none is known to be busy.
  for (let done = 0; done < 700; ) {
    const messages = await takeAll(queue, 20);
    await Promise.all(messages.map((message) => message.acknowledge()));
    done += messages.length;
  }
  await queue.send(quiet(laneAt("home", "quiet")));
  expect(bodies(await takeAll(queue, 2))).toContain("quiet");
});

test("the retries of all rules have one turn between them, and a quarter of the places", async () => {
  const { queue } = open();
  await queue.send(many(100, (n) => laneAt("home", `r${n}`, true), { body: "retry" }));
  await queue.send(many(100, (n) => laneAt("home", `r${n % 3}`), { body: "new" }));
  expect(bodies(await takeAll(queue, 8)).filter((body) => body === "retry")).toHaveLength(2);
  expect(bodies(await takeAll(queue)).filter((body) => body === "retry")).toHaveLength(4);
});

test("a retry gets a place at once, although another rule's retries hang in 500 clusters", async () => {
  const { queue } = open();
  await queue.send(many(500, (n) => laneAt(`c${n}`, "loud", true)));
  await takeAll(queue);
  await queue.send(quiet(laneAt("home", "quiet", true)));
  expect(bodies(await takeAll(queue))).toEqual(["quiet"]);
});

test("a lane that found no place among all rules gets one when others return theirs", async () => {
  const { queue } = open();
  await queue.send([...many(1, () => laneAt("x", "quiet")), ...many(1, () => laneAt("home", "hanging"))]);
  await takeAll(queue);
  vi.advanceTimersByTime(500);
  await queue.send(many(100, (n) => laneAt(`c${n}`, `r${n}`)));
  const crowd = await takeAll(queue);
  await queue.send(quiet(laneAt("home", "quiet")));
  expect(await takeAll(queue)).toEqual([]);
  await Promise.all(crowd.map((message) => message.acknowledge()));
  expect(bodies(await takeAll(queue))).toEqual(["quiet"]);
});

test("serving 1,000 rules in one cluster offers each lane only a few times", () => {
  const scheduler = new Scheduler(PLACES, () => {});
  const offer = vi.spyOn(scheduler, "offer");
  for (let n = 0; n < 1000; n++) scheduler.offer(laneAt("home", `r${n}`));
  const out = [];
  let served = 0;
  do {
    for (let lane = scheduler.take(); lane; lane = scheduler.take()) out.push(lane);
    scheduler.giveBack(out.shift());
  } while (++served < 1000);
  expect(out).toEqual([]);
  expect(offer.mock.calls.length).toBeLessThan(20_000);
});

test("new work is not dropped for an equal retry that waits", async () => {
  const { queue } = open();
  await queue.send(many(10, () => laneAt("home", "rule", true), { droppable: true }));
  await queue.send(quiet(laneAt("home", "rule", true), { droppable: true }));
  expect(bodies(await takeAll(queue))).not.toContain("quiet");
  await queue.send(quiet(laneAt("home"), { droppable: true }));
  expect(bodies(await takeAll(queue))).toEqual(["quiet"]);
});

test("a reconcile request passes all that has hung in its own lane for a second, and an event never does", async () => {
  const { queue } = open();
  for (let second = 0; second < 10; second++) {
    await queue.send(many(20, () => laneAt("home"), { droppable: true }));
    await takeAll(queue);
    vi.advanceTimersByTime(1001);
  }
  await queue.send(quiet(laneAt("home")));
  expect(await takeAll(queue)).toEqual([]);
  await queue.send(quiet(laneAt("home"), { droppable: true }));
  expect(bodies(await takeAll(queue))).toEqual(["quiet"]);
});

test.each([false, true])("a group keeps its order across lanes, also after a restart (%s)", async (restarts) => {
  let { close, path, queue } = open();
  await queue.send([
    ...many(600, () => laneAt("p", "logins")),
    { body: "in", group: "ann", lane: laneAt("p", "logins") },
  ]);
  if (restarts) {
    close();
    ({ queue } = open(path));
  }
  await queue.send([{ body: "out", group: "ann", lane: laneAt("p", "logouts") }]);
  const got = [];
  while ((await queue.depth()) > 0) {
    const messages = await takeAll(queue);
    got.push(...bodies(messages));
    await Promise.all(messages.map((message) => message.acknowledge()));
  }
  expect([got.length, got.filter((body) => !body.startsWith("other"))]).toEqual([602, ["in", "out"]]);
});

test.each([
  { floods: "one flood", laneOf: () => laneAt("p"), stopsAt: 100 },
  { floods: "a flood under ever new publishers' names", laneOf: (n) => laneAt(`p${n}`), stopsAt: 134 },
  { floods: "30 floods", laneOf: (n) => laneAt("p", `r${n % 30}`), stopsAt: 194 },
])("$floods is refused before the queue is full, and a quiet rule is not", async ({ laneOf, stopsAt }) => {
  const { db, queue } = open();
  const events = bounded(queue, db, ".", { maxQueued: 100, minFreeBytes: 0 });
  const results = await Promise.allSettled(many(1000, laneOf).map((message) => events.send([message])));
  expect(results.at(-1)).toMatchObject({ reason: { name: "QueueFullError" } });
  expect(await events.depth()).toBe(stopsAt);
  await events.send(quiet(laneAt("p", "quiet")));
  await events.send(quiet(laneAt("p", "quiet")));
});

test("a quiet publisher is taken for the rule that another one floods", async () => {
  const { db, queue } = open();
  const events = bounded(queue, db, ".", { maxQueued: 100, minFreeBytes: 0 });
  await events.send(many(100, () => laneAt("loud")));
  await expect(events.send(quiet(laneAt("loud")))).rejects.toThrow("--max-queued-events");
  await events.send(quiet(laneAt("calm")));
  expect(bodies(await takeAll(queue, 3))).toContain("quiet");
});

test("a backlog is handed out a few messages in each turn of the event loop", async () => {
  const queue = paced(open().queue, 3);
  await queue.send(many(20, (n) => laneAt(`p${n}`)));
  const signal = AbortSignal.timeout(5000);
  let turns = 0;
  setImmediate(() => turns++);
  const seen = [];
  for (const max of [2, 10, 10]) seen.push([(await queue.receive(max, signal)).length, turns]);
  expect(seen).toEqual([
    [2, 0],
    [1, 0],
    [3, 1],
  ]);
});

test("in any order of offers and returns, no peer has too many places, and every message gets one in the end", () => {
  const lanes = fc.tuple(fc.nat(3), fc.nat(3), fc.boolean());
  const steps = fc.array(fc.oneof(lanes, fc.nat(30)), { maxLength: 300, size: "max" });
  const property = fc.property(steps, (all) => {
    const scheduler = new Scheduler({ perPeer: 2, total: 4, movingLanes: 4 }, () => {});
    const known = new Map();
    const out = [];
    const takeEach = () => {
      for (let lane = scheduler.take(); lane; lane = scheduler.take()) {
        expect(lane.waiting--).toBeGreaterThan(0);
        out.push(lane);
        if (lane.waiting > 0) scheduler.offer(lane);
        const beside = out.filter(({ peer, isRetry }) => peer === lane.peer && isRetry === lane.isRetry);
        expect(beside.length).toBeLessThanOrEqual(lane.isRetry ? 2 : 3);
      }
    };
    for (const step of all) {
      if (typeof step === "number") {
        for (const lane of out.splice(step, 1)) scheduler.giveBack(lane);
      } else {
        const lane = known.get(`${step}`) ?? { ...laneAt(`c${step[0]}`, `r${step[1]}`, step[2]), waiting: 0 };
        known.set(`${step}`, lane);
        lane.waiting++;
        scheduler.offer(lane);
      }
      takeEach();
    }
    for (; out.length > 0; takeEach()) scheduler.giveBack(out.pop());
    expect([...known.values()].filter(({ waiting }) => waiting > 0)).toEqual([]);
  });
  fc.assert(property, { seed: 21, numRuns: 200 });
});
