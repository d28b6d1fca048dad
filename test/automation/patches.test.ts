// The `patch` step, on objects in memory. jobs.test.ts has it on a real server.
import fc from "fast-check";
import { expect, test } from "vitest";
import { createDestination } from "../../shared/destinations/objects/index.ts";
import { createKeyring } from "../../shared/engine/store/keyring.ts";
import { MemoryObjects } from "../destinations/memory.ts";
import { MINUTE, STORE_KEY } from "../support/engine.ts";
import { event } from "../support/objects.ts";
import { automation, configMap, running, x } from "./support.ts";

const WRITE = { manager: "someone", dryRun: false, signal: new AbortController().signal };

async function patching(data: unknown, original: object | undefined = { a: "0", b: "0" }, step = {}, more = []) {
  const memory = new MemoryObjects("a");
  const connect = () => ({ destination: createDestination(memory, createKeyring(STORE_KEY)) });
  const live = () => memory.objects.get("ConfigMap/shop/theirs");
  const create = (content: object) => memory.apply(configMap("theirs", content), undefined, WRITE);
  await memory.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } }, undefined, WRITE);
  if (original) await create(original);
  const engine = await running([automation({ apply: [{ patch: configMap("theirs", data), ...step }] }), ...more], {
    connect,
  });
  const send = async (subject: string, attributes: object, from = "shop") => {
    await engine.pass(1000);
    await engine.handle(event(from, subject, attributes));
  };
  return {
    ...engine,
    live,
    create,
    change: (content: object) => memory.amend({ ...live(), data: { ...live().data, ...content } }, live(), WRITE),
    start: (subject: string, content: object = {}, from?: string) => send(subject, { data: content }, from),
    end: (subject: string, from?: string) => send(subject, { type: "delete" }, from),
  };
}

test("in any order of starts and ends, the newest instance has each field, and the last to go leaves no trace", async () => {
  const act = fc.record({
    subject: fc.constantFrom("x", "y", "z"),
    content: fc.option(fc.dictionary(fc.constantFrom("a", "b", "c"), fc.constantFrom("0", "1", "2")), { freq: 3 }),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(act, { minLength: 2, maxLength: 8 }), async (acts) => {
      const { start, end, live, api, drain } = await patching(x("event.data"));
      const alive = new Map<string, object>();
      for (const { subject, content } of acts) {
        alive.delete(subject);
        if (content) alive.set(subject, content);
        await (content ? start(subject, { ...content }) : end(subject));
        // This stands in for the drift watch, which has every instance look after a write.
        await api.retry({ rule: "shop" });
        await drain();
        expect(live().data).toEqual(Object.assign({ a: "0", b: "0" }, ...alive.values()));
      }
      for (const subject of alive.keys()) await end(subject);
      expect([live().data, live().metadata.annotations, live().metadata.labels]).toEqual([
        { a: "0", b: "0" },
        undefined,
        undefined,
      ]);
    }),
    { seed: 22, numRuns: 25 },
  );
});

test("live is the object as it was when the patch began, so doubling never compounds and the same event writes nothing", async () => {
  const { start, end, live, change, pass } = await patching({ a: x("live.data.a + live.data.a"), c: x("live.data.b") });
  await start("x");
  await start("y");
  const version = live().metadata.resourceVersion;
  await start("y");
  await pass(11 * MINUTE);
  expect([live().data, live().metadata.resourceVersion]).toEqual([{ a: "00", b: "0", c: "0" }, version]);
  await change({ b: "changed" });
  await start("y");
  await end("x");
  expect(live().data).toEqual({ a: "00", b: "changed", c: "0" });
});

test("a field that someone else changes stays theirs, also when they set it back, and explain says so", async () => {
  const { start, end, live, change, pass, instance } = await patching(x("event.data"));
  await start("x", { a: "1", b: "1" });
  await start("y", { a: "2" });
  await change({ a: "theirs" });
  await pass(11 * MINUTE);
  expect((await instance("y")).deliveries[0]).toMatchObject({
    status: "delivered",
    remarks: [expect.stringContaining("changed data.a, which stays theirs")],
  });
  await change({ a: "2" });
  await end("y");
  await end("x");
  expect(live().data).toEqual({ a: "2", b: "0" });
});

test("a patch waits for its object, and creates nothing", async () => {
  const { start, live, create, pass, instance } = await patching({ a: "1" }, null);
  await start("x");
  expect([live(), (await instance("x")).deliveries[0].reason.code]).toEqual([undefined, "Absent"]);
  await create({ a: "0" });
  await pass(MINUTE);
  expect(live().data).toEqual({ a: "1" });
});

test("a patch that is kept leaves its values, and the marks go", async () => {
  const { start, end, live } = await patching({ a: "1" }, undefined, { keep: true });
  await start("x");
  await end("x");
  expect([live().data, live().metadata.annotations]).toEqual([{ a: "1", b: "0" }, undefined]);
});

test("two rules share a field on which they agree, and the later one is in conflict where they do not", async () => {
  const other = automation({ apply: [{ patch: configMap("theirs", x("event.data")) }] }, "other");
  const { start, end, live, instance } = await patching(x("event.data"), undefined, {}, [other]);
  await start("x", { a: "1" });
  await start("y", { a: "2" }, "other");
  expect([live().data.a, (await instance("y")).deliveries[0].status]).toEqual(["1", "conflict"]);
  await start("y", { a: "1" }, "other");
  await end("x");
  expect(live().data.a).toBe("1");
  await end("y", "other");
  expect(live().data.a).toBe("0");
});

test("an object that an edit turns into a patch is not deleted at the end", async () => {
  const { publish, start, end, live } = await patching({}, null);
  await publish([automation({ apply: [configMap("theirs", { a: "0" })] })]);
  await start("x");
  await publish([automation({ apply: [{ patch: configMap("theirs", { b: "1" }) }] })]);
  expect(live().data).toEqual({ a: "0", b: "1" });
  await end("x");
  expect(live().data).toEqual({ a: "0" });
});
