// Schedules that break the obvious design of an Automation.

import { expect, test, vi } from "vitest";
import { createDestination } from "../../shared/destinations/objects/index.ts";
import { probe } from "../../shared/engine/clusters/probe.ts";
import { deliver } from "../../shared/engine/deliver/index.ts";
import { evaluate } from "../../shared/engine/evaluate/index.ts";
import { createKeyring } from "../../shared/engine/store/keyring.ts";
import { tableOf } from "../../shared/engine/store/tables.ts";
import { ClusterError } from "../../shared/model/cluster.ts";
import { MemoryObjects } from "../destinations/memory.ts";
import { DAY, HOUR, MINUTE, STORE_KEY } from "../support/engine.ts";
import { cluster, directory, event } from "../support/objects.ts";
import { stalling } from "../support/stalling.ts";
import { automation, configMap, running, until, x } from "./support.ts";

const PICK = { clusters: { matchLabels: { env: "test" }, pick: "one" } };
const ONE_SEAT = [automation(PICK), directory("a", { env: "test", "fairlead.dev/capacity": "1" })];
const LASTING = { until: until({ after: x("event.data.lasts") }) };
const start = (subject: string, data: object) => event("shop", subject, { data });
const selecting = (name: string) => ["a", "b"].map((each) => directory(each, { env: each === name ? "test" : "no" }));

/** A request that stalls until `resume`. */
function stall() {
  let resume = () => {};
  const resumed = new Promise<void>((resolve) => {
    resume = resolve;
  });
  const wait = vi.fn(() => resumed);
  return { wait, reached: () => expect.poll(() => wait.mock.calls.length).toBe(1), resume };
}

/** Has another worker take up an event, and stall before its first write to a table. Gives a way to let it finish. */
async function stalledBefore(table: string, { store, worker, ingest, messages }, sent) {
  const { wait, reached, resume } = stall();
  const slow = stalling(store, "put", (row) => tableOf(row) === table, wait);
  await ingest([sent]);
  const work = evaluate(worker({ store: slow }), messages.events.pop());
  await reached();
  return () => {
    resume();
    return work;
  };
}

test("workers that see the same last seat do not both take it", async () => {
  const engine = await running(ONE_SEAT);
  const finish = await stalledBefore("seat", engine, event("shop", "x"));
  await engine.handle(event("shop", "y"));
  await finish();
  await engine.pass(HOUR);
  expect(engine.placed()).toEqual(["a/y"]);
  expect(await engine.instance("x")).toMatchObject({ status: "waiting", reason: { code: "NoRoom" } });
});

test("a stalled worker's seat is kept until its commit can no longer succeed", async () => {
  const engine = await running(ONE_SEAT);
  const finish = await stalledBefore("instance", engine, event("shop", "x"));
  await engine.pass(HOUR);
  await engine.handle(event("shop", "y"));
  await engine.pass(HOUR);
  expect(engine.placed()).toEqual([]);
  await finish();
  await engine.pass(HOUR);
  expect(engine.placed()).toEqual(["a/x"]);

  // Here a newer event replaces the record that the stalled commit would replace.
  const overtaken = await running(ONE_SEAT);
  const finishLate = await stalledBefore("instance", overtaken, event("shop", "x"));
  await overtaken.pass(MINUTE);
  await overtaken.handle(event("shop", "y"), event("shop", "x", { type: "delete" }));
  for (let round = 0; round < 2; round++) await overtaken.pass(HOUR);
  expect(overtaken.placed()).toEqual(["a/y"]);
  await finishLate();
  await overtaken.pass(HOUR);
  expect(overtaken.placed()).toEqual(["a/y"]);
});

test("a seat is kept while a stalled create may still arrive", async () => {
  const memory = new MemoryObjects("a", () => {});
  const connectWith = (apply) => () => {
    const backend = { get: (ref) => memory.get(ref), delete: (...request) => memory.delete(...request), apply };
    return { destination: createDestination(backend, createKeyring(STORE_KEY)), close() {} };
  };
  const held = () => [...memory.objects.keys()].filter((key) => key.startsWith("ConfigMap"));
  const engine = await running(ONE_SEAT, { connect: connectWith((...request) => memory.apply(...request)) });
  const { ctx, messages, handle, pass } = engine;
  memory.put({ apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } });
  await pass(MINUTE);

  // The worker dies once its create has arrived.
  const { wait, reached, resume } = stall();
  const late = async (...request) => {
    await wait();
    await memory.apply(...request);
    await new Promise(() => {});
  };
  await engine.ingest([event("shop", "x")]);
  await evaluate(ctx, messages.events.pop());
  void deliver(engine.worker({ connect: connectWith(late) }), messages.deliveries.pop());
  await reached();
  await pass(MINUTE);
  await handle(event("shop", "x", { type: "delete" }), event("shop", "y"));
  for (let minute = 0; minute < 10; minute++) await pass(MINUTE);
  resume();
  await expect.poll(held).toContain("ConfigMap/shop/x");
  expect(held()).toEqual(["ConfigMap/shop/x"]);
  for (let round = 0; round < 3; round++) await pass(HOUR);
  expect(held()).toEqual(["ConfigMap/shop/y"]);
});

test("a renamed cluster gives no seat before it has been recognised", async () => {
  const server = { objects: new MemoryObjects("a"), isDown: false };
  const answer = async (value: unknown) =>
    server.isDown ? Promise.reject(new ClusterError("Unreachable", "down")) : value;
  const api = {
    probe: () => answer("v1.34.0"),
    identify: () => answer({ uid: "first", server: "https://a", resourceVersion: "100" }),
    kinds: async () => ({ kinds: [], silent: [] }),
  };
  const connect = () => ({ api, destination: createDestination(server.objects, createKeyring(STORE_KEY)), close() {} });
  const named = (name: string) => [
    automation({ ...PICK, drift: "ignore" }),
    cluster(name, { kubeconfig: { path: name } }, { env: "test", "fairlead.dev/capacity": "1" }),
  ];
  const { ctx, messages, ingest, handle, pass, publish, instance } = await running(named("edge"), { connect });
  await handle(event("shop", "x"));
  server.isDown = true;
  await publish(named("paris"));
  expect((await instance("x")).reason.code).toBe("MayBeRenamed");
  server.isDown = false;
  await probe(ctx, "default/paris");
  await ingest([event("shop", "y")]);
  await evaluate(ctx, messages.events.pop());
  await pass(HOUR);
  expect([...server.objects.objects.keys()].filter((key) => key.startsWith("ConfigMap"))).toEqual(["ConfigMap/shop/x"]);
});

test("an event that fails does not end its instance once its own time has passed", async () => {
  const { handle, pass, data, letters, time } = await running([automation(LASTING)]);
  await handle(start("x", { value: "one", lasts: "1d" }));
  await pass(HOUR);
  await handle({ ...start("x", { lasts: "1m" }), time: time(-2 * MINUTE) });
  expect(data("x")).toEqual({ value: "one" });
  expect(await letters()).toHaveLength(1);
  await pass(DAY);
  expect(data("x")).toBeUndefined();
});

test.each([
  ["prolonged", "30d"],
  ["shortened", "1m"],
])("an event that waits and then fails has not %s its instance", async (_, lasts) => {
  const reading = automation({ ...LASTING, read: { base: { apiVersion: "v1", kind: "ConfigMap", name: "base" } } });
  const { handle, pass, publish, data } = await running([automation(LASTING)]);
  await handle(start("x", { value: "one", lasts: "1d" }));
  await publish([reading]);
  await pass(MINUTE);
  await handle(start("x", { lasts }));
  await pass(HOUR);
  expect(data("x")).toEqual({ value: "one" });
  await publish([automation(LASTING)]);
  await pass(DAY);
  expect(data("x")).toBeUndefined();
});

test("an event that waits or fails is kept when the objects of the one before it expire", async () => {
  const apply = [configMap(x("key"), { value: x("event.data.value"), password: x("generated.password") })];
  const rule = automation({
    // Its own time is unknown for as long as an event waits for this object.
    until: until({ after: x('get(read.base.data, "lasts", event.data.lasts)') }),
    read: { base: { apiVersion: "v1", kind: "ConfigMap", name: "base" } },
    generate: { password: {} },
    apply,
  });
  const base = configMap("base", {}, "default");
  const { handle, pass, publish, placed, data, letters, clock } = await running([rule, base]);
  await handle(start("x", { value: "one", lasts: "1h" }));
  const { password } = data("x");
  await publish([rule]);
  await pass(MINUTE);
  await handle(start("x", { value: "two", lasts: "1d" }));
  await pass(HOUR);
  expect(placed()).toEqual([]);
  await publish([rule, base]);
  expect(data("x").value).toBe("two");
  expect(data("x").password).not.toBe(password);

  // This one comes before sweep has seen that the time is up.
  clock.now += DAY;
  await handle(start("x", { lasts: "1d" }));
  expect(placed()).toEqual([]);
  expect(await letters()).toEqual([expect.stringContaining('no key "value"')]);
});

test("an instance that waits for its move loses an object that an edit drops", async () => {
  const rule = (...names: string[]) => automation({ ...PICK, apply: names.map((name) => configMap(name)) });
  const { handle, pass, publish, placed, instance } = await running([rule("one", "two"), ...selecting("a")]);
  await handle(event("shop", "x"));
  await publish([rule("one", "two"), ...selecting("b")]);
  await publish([rule("one"), ...selecting("b")]);
  await pass(HOUR);
  expect(await instance("x")).toMatchObject({ status: "waiting" });
  expect(placed()).toEqual(["a/one"]);
});

test("a move is finished although an event has failed meanwhile", async () => {
  const rule = automation({ ...PICK, until: until({ grace: "1h" }) });
  const { api, handle, pass, publish, placed } = await running([rule, ...selecting("a")]);
  await handle(event("shop", "x"));
  await publish([rule, ...selecting("b")]);
  await api.approve({});
  await pass(MINUTE);
  await handle(start("x", {}));
  await pass(MINUTE);
  expect(placed()).toEqual(["a/x", "b/x"]);
  for (let round = 0; round < 2; round++) await pass(HOUR);
  expect(placed()).toEqual(["b/x"]);
});
