// Schedules that break the obvious design.
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { createDestination } from "../../shared/destinations/objects/index.ts";
import { refreshRule } from "../../shared/engine/catalog/refresh.ts";
import { handleInGroupOrder } from "../../shared/engine/consume.ts";
import { deliver } from "../../shared/engine/deliver/index.ts";
import { evaluateGroup } from "../../shared/engine/evaluate/group.ts";
import { evaluate } from "../../shared/engine/evaluate/index.ts";
import { DEFAULT_SETTINGS } from "../../shared/engine/settings.ts";
import { createKeyring } from "../../shared/engine/store/keyring.ts";
import { KEYS, PARTITIONS, tableOf } from "../../shared/engine/store/tables.ts";
import { Sweeper } from "../../shared/engine/sweep/index.ts";
import { Fault } from "../../shared/helpers/fault.ts";
import { resourceEvent } from "../../shared/model/event.ts";
import { MemoryObjects } from "../destinations/memory.ts";
import { DAY, HOUR, MINUTE, STORE_KEY, steppedEngine } from "../support/engine.ts";
import { bootstrapConfig, secret, secretSync } from "../support/fleet.ts";
import {
  cluster,
  configMapIn,
  directory,
  event,
  plainConfigMap,
  rule,
  source,
  template,
  trigger,
} from "../support/objects.ts";
import { dyingInWrite, replacing, stalling } from "../support/stalling.ts";

const X = "a/shop/configmap/x.yaml";
const SHOP = [...rule("shop"), directory("a")];

async function started(documents: unknown[] = SHOP) {
  const engine = steppedEngine();
  expect(await engine.publish(documents)).toEqual([]);
  return {
    ...engine,
    valueOf: (file = X) => /value: (\S+)/.exec(readFileSync(engine.folder.at("out", file), "utf8"))[1],
  };
}

/** A store whose nth write fails, after taking effect if the reply is what is `lost`. */
function failing(store, nth: number, lost: boolean) {
  const state = { writes: 0, failed: false };
  const put = async (...args) => {
    if (++state.writes !== nth) return store.put(...args);
    state.failed = true;
    if (lost) await store.put(...args);
    throw new Error("the store is down");
  };
  return { state, store: replacing(store, "put", put) };
}

test("the store is the truth: with every reconcile request lost, sweep finishes the fan-out and the withdrawal", async () => {
  const { ctx, messages, ingest, pass, files } = await started([...SHOP, directory("b")]);
  for (const [type, count] of [
    ["create", 2],
    ["delete", 0],
  ]) {
    await ingest([event("shop", "x", { type })]);
    await evaluate(ctx, messages.events.pop());
    expect(messages.deliveries.splice(0)).toHaveLength(2);
    await pass(MINUTE);
    expect(files()).toHaveLength(count);
  }
});

test.each([false, true])(
  "a fault at any write (reply lost: %s) fails the message, and its repeat completes it",
  async (lost) => {
    const twin = trigger("twin", { eventSourceName: "shop" });
    for (let nth = 1; ; nth++) {
      const engine = await started([...SHOP, twin, rule("twin")[2]]);
      const { state, store } = failing(engine.store, nth, lost);
      const faulty = engine.worker({ store });
      await engine.ingest([event("shop", "x")]);
      for (const [queue, handle] of [
        [engine.messages.events, evaluate],
        [engine.messages.deliveries, deliver],
      ]) {
        for (const message of queue.splice(0)) {
          await handle(faulty, message).catch((error) => {
            expect(error).toBeInstanceOf(Fault);
            queue.push(message);
          });
        }
      }
      await engine.drain();
      expect(engine.files()).toEqual([X, "a/twin/configmap/x.yaml"]);
      await engine.handle(event("shop", "x", { type: "delete" }));
      expect([engine.files(), await engine.api.deadLetters()]).toEqual([[], []]);
      if (!state.failed) return expect(nth).toBeGreaterThan(7);
    }
  },
);

test("a paused worker's late create is taken away, even if that worker then dies", async () => {
  const { ctx, worker, messages, ingest, handle, pass, files } = await started();
  await ingest([event("shop", "x")]);
  await evaluate(ctx, messages.events.pop());
  let late: () => Promise<unknown>;
  const connect = (credentials) => ({
    destination: {
      converge(...args) {
        late = () => ctx.connect(credentials).destination.converge(...args);
        return new Promise(() => {});
      },
    },
  });
  void deliver(worker({ connect }), messages.deliveries.pop());
  await expect.poll(() => late).toBeDefined();

  await handle(event("shop", "x", { type: "delete" }));
  await pass(5 * MINUTE);
  await late();
  expect(files()).toEqual([X]);
  await pass(16 * MINUTE);
  expect(files()).toEqual([]);
});

test("a paused worker's late delete spares an object that is wanted again just as it is", async () => {
  const memory = new MemoryObjects("a");
  const connectTo = (backend) => () => ({ destination: createDestination(backend, createKeyring(STORE_KEY)) });
  const { ctx, worker, messages, publish, ingest, handle } = steppedEngine(undefined, { connect: connectTo(memory) });
  await publish(SHOP);
  await handle(event("shop", "x"));
  const before = memory.objects.get("ConfigMap/shop/x");

  let late: () => Promise<unknown>;
  const pausing = {
    get: (ref) => memory.get(ref),
    delete(...request) {
      late = () => memory.delete(...request);
      return new Promise(() => {});
    },
  };
  await ingest([event("shop", "x", { type: "delete" })]);
  await evaluate(ctx, messages.events.pop());
  void deliver(worker({ connect: connectTo(pausing) }), messages.deliveries.pop());
  await expect.poll(() => late).toBeDefined();

  await handle(event("shop", "x"));
  await expect(late()).rejects.toMatchObject({ code: "Stale" });
  expect(memory.objects.get("ConfigMap/shop/x")).toMatchObject({
    data: before.data,
    metadata: { uid: before.metadata.uid },
  });
});

test("an attempt that overtakes the one which fenced a deletion writes nothing", async () => {
  const memory = new MemoryObjects("a");
  const connectTo = (backend) => () => ({ destination: createDestination(backend, createKeyring(STORE_KEY)) });
  const { ctx, worker, messages, publish, ingest, handle } = steppedEngine(undefined, { connect: connectTo(memory) });
  const version = () => memory.objects.get("ConfigMap/shop/x").metadata.resourceVersion;
  /** Has a worker take up an event, and stall for good in one request. */
  const stallIn = async (type, method, request) => {
    const stalled = vi.fn(async (...given) => {
      await request(...given);
      await new Promise(() => {});
    });
    await ingest([event("shop", "x", { type })]);
    await evaluate(ctx, messages.events.pop());
    const message = messages.deliveries.pop();
    void deliver(worker({ connect: connectTo({ get: (ref) => memory.get(ref), [method]: stalled }) }), message);
    await expect.poll(() => stalled.mock.calls.length).toBe(1);
    return message;
  };
  await publish(SHOP);
  await handle(event("shop", "x"));

  // The second round shows that the first deletion's fence does not count for another deletion.
  for (let round = 0; round < 2; round++) {
    const before = version();
    await stallIn("delete", "delete", () => {});
    const message = await stallIn("create", "amend", (...request) => memory.amend(...request));
    await expect.poll(version).not.toBe(before);
    const fenced = version();
    await deliver(ctx, message);
    expect(version()).toBe(fenced);
  }
});

test("what was withdrawn before it was ever written is delivered when it is wanted again just so", async () => {
  // An attempt can leave the inventory empty, as one does that only restarts a workload.
  const converge = vi.fn(async () => [
    { status: "waiting", reason: { code: "Busy", message: "" }, inventory: [], changes: [] },
  ]);
  const { publish, handle } = steppedEngine(undefined, { connect: () => ({ destination: { converge } }) });
  await publish(SHOP);
  await handle(event("shop", "x"));
  await handle(event("shop", "x", { type: "delete" }));
  converge.mockClear();
  await handle(event("shop", "x"));
  expect(converge).toHaveBeenCalledOnce();
});

test("a worker with an older catalog does not take a new rule for a deleted one", async () => {
  const { worker, publish, messages, ingest, ctx, pass, files } = await started([directory("a")]);
  const old = worker();
  expect((await old.catalogs.current()).bindings.size).toBe(0);
  await publish(SHOP);
  await ingest([event("shop", "x")]);
  await evaluate(ctx, messages.events.pop());
  await deliver(old, messages.deliveries.pop());
  expect(files()).toEqual([X]);
  await pass(HOUR);
  expect(files()).toEqual([X]);
});

test("what a worker commits under an older catalog, after the refresh has passed, is still rendered again", async () => {
  const { worker, publish, messages, ingest, drain, files } = await started();
  const old = worker();
  await old.catalogs.current();
  await publish([...rule("shop", {}, configMapIn("moved")), directory("a")]);
  await drain();
  await ingest([event("shop", "x")]);
  await evaluate(old, messages.events.pop());
  await deliver(old, messages.deliveries.pop());
  expect(files()).toEqual([X]);
  await drain();
  expect(files()).toEqual(["a/moved/configmap/x.yaml"]);
});

test("an object that moves to another template is never deleted, even while that template is missing", async () => {
  const moving = "{ apiVersion: v1, kind: Namespace, metadata: { name: moving } }";
  const documents = (names: string[], ...templates: unknown[]) => [
    ...rule("shop", { policyRefs: names.map((name) => ({ kind: "ConfigMap", name })) }),
    directory("a"),
    ...templates,
  ];
  const { handle, publish, pass, files } = await started(
    documents(["old"], template("old", `${moving}\n---\n${moving.replace("moving", "dropped")}`, {})),
  );
  await handle(event("shop", "x"));
  await publish(documents(["old", "new"], template("old", "", {})));
  await pass(HOUR);
  expect(files()).toHaveLength(2);
  await publish(documents(["old", "new"], template("old", "", {}), template("new", moving)));
  await pass(HOUR);
  expect(files()).toEqual(["a/_cluster/namespace/moving.yaml"]);
});

test("a group is rendered at most once a second", async () => {
  const each =
    "{{ range .CloudEvents }}\n---\n{ apiVersion: v1, kind: Namespace, metadata: { name: {{ .subject }} } }\n{{ end }}";
  const { handle, pass, files } = await started([...rule("shop", { oneForEvent: false }, each), directory("a")]);
  for (const subject of ["x", "y", "z"]) await handle(event("shop", subject));
  await pass(999);
  expect(files()).toHaveLength(1);
  await pass(1);
  expect(files()).toHaveLength(3);
});

test("a group that a slow worker commits from members that have since left is decided again", async () => {
  const each =
    "{{ range .CloudEvents }}\n---\n{ apiVersion: v1, kind: Namespace, metadata: { name: {{ .subject }} } }\n{{ end }}";
  const { ctx, store, worker, ingest, messages, handle, pass, files } = await started([
    ...rule("shop", { oneForEvent: false }, each),
    directory("a"),
  ]);
  await ingest([event("shop", "x")]);
  await evaluate(ctx, messages.events.pop());

  // The worker dies as soon as its commit has landed, so it cannot look again itself.
  const commit = dyingInWrite(store, "instance");
  await new Sweeper(worker({ store: commit.store })).tick();
  await commit.reached();

  await handle(event("shop", "x", { type: "delete" }));
  for (const ms of [MINUTE, MINUTE]) await pass(ms);
  await commit.land();
  for (const ms of [MINUTE, MINUTE]) await pass(ms);
  expect(files()).toEqual([]);
});

test("a group that an edit asks for is not decided under the catalog that a worker has cached", async () => {
  const each = (prefix: string) =>
    `{{ range .CloudEvents }}\n---\n{ apiVersion: v1, kind: Namespace, metadata: { name: ${prefix} } }\n{{ end }}`;
  const documents = (prefix: string) => [...rule("shop", { oneForEvent: false }, each(prefix)), directory("a")];
  const { ctx, worker, publish, handle, pass, files } = await started(documents("old"));
  await handle(event("shop", "x"));
  for (const ms of [MINUTE, MINUTE]) await pass(ms);
  const old = worker();
  await old.catalogs.current();
  await publish(documents("new"));
  const sweep = async (by) => {
    const sweeper = new Sweeper(by);
    await sweeper.tick();
    await sweeper.idle();
  };
  // The catalog is spread, the rule is refreshed, and then the other worker finds the group's task.
  for (const by of [ctx, ctx, old]) await sweep(by);
  await pass(0);
  expect(files()).toEqual(["a/_cluster/namespace/new.yaml"]);
});

test("a commit under an older catalog is not settled by a worker that has that catalog cached", async () => {
  const { worker, publish, messages, ingest, drain, pass, files } = await started();
  const old = worker({ settings: { ...DEFAULT_SETTINGS, settleMs: 0 } });
  await old.catalogs.current();
  await publish([...rule("shop", {}, configMapIn("moved")), directory("a")]);
  await drain();
  await ingest([event("shop", "x")]);
  await evaluate(old, messages.events.pop());
  await deliver(old, messages.deliveries.pop());
  const sweeper = new Sweeper(old);
  await sweeper.tick();
  await sweeper.idle();
  await pass(MINUTE);
  expect(files()).toEqual(["a/moved/configmap/x.yaml"]);
});

test("an edit that is undone before anything is rendered again does not hide the next edit", async () => {
  const documents = (value: string) => [secretSync("shop"), secret("shop", { value }), directory("a", { shop: "yes" })];
  const { ctx, publish, pass, valueOf: held, messages } = await started(documents("old"));
  await pass(0);
  await pass(MINUTE);
  // The hint that the refresh sends is handled only after the edit has been undone.
  await publish(documents("undone"));
  for (const sweeper = new Sweeper(ctx); messages.deliveries.length === 0; await sweeper.idle()) await sweeper.tick();
  await publish(documents("old"));
  await pass(MINUTE);
  await publish(documents("new"));
  await pass(MINUTE);
  expect(held("a/shop/secret/shop.yaml")).toBe(btoa("new"));
});

test("a resource that a slow worker commits after it has gone is read again, even if that worker then dies", async () => {
  const memory = new MemoryObjects("a");
  const api = {
    probe: async () => "v1.34.0",
    identify: async () => undefined,
    get: (ref) => memory.get(ref),
    kinds: async () => ({ kinds: [], silent: [] }),
  };
  const connect = () => ({ api, destination: createDestination(memory, createKeyring(STORE_KEY)) });
  const { store, worker, publish, ingest, messages, pass } = steppedEngine(undefined, { connect });
  await publish([
    source("shop", { resourceSelectors: [{ group: "", version: "v1", kind: "ConfigMap" }] }),
    trigger("shop", { cloudEventAction: undefined }),
    template("shop", "{ apiVersion: v1, kind: Namespace, metadata: { name: made } }"),
    cluster("a", { inCluster: true }),
  ]);
  const object = memory.put({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "x", namespace: "default" } });
  await ingest([resourceEvent(object, { id: "1", source: "test", cluster: "default/a" })]);

  const commit = dyingInWrite(store, "instance");
  void evaluate(worker({ store: commit.store }), messages.events[0]);
  await commit.reached();
  memory.remove("ConfigMap/default/x");
  await pass(MINUTE);
  await commit.land();
  for (const ms of [MINUTE, MINUTE]) await pass(ms);
  expect([...memory.objects.keys()]).toEqual(["Namespace/default"]);
});

test("two attempts at one delivery do not overtake each other for ever", async () => {
  const { ctx, worker, messages, ingest, files } = await started();
  await ingest([event("shop", "x")]);
  await evaluate(ctx, messages.events.pop());
  const hint = messages.deliveries.pop();

  // Each attempt gets to the destination only once the next has claimed the record, or the other worker has ended.
  let attempts = 0;
  let letGo = () => {};
  const connect = (credentials) => ({
    destination: {
      async converge(...args) {
        letGo();
        if (++attempts < 10)
          await new Promise<void>((resolve) => {
            letGo = resolve;
          });
        return ctx.connect(credentials).destination.converge(...args);
      },
    },
  });
  await Promise.all([1, 2].map(() => deliver(worker({ connect }), hint).then(() => letGo())));
  expect([attempts, files()]).toEqual([2, [X]]);
});

test("a Job gets no TTL for as long as a paused worker may create it again", async () => {
  const memory = new MemoryObjects("hub");
  const real = createDestination(memory, createKeyring(STORE_KEY));
  let paused = false;
  const connect = () => ({
    api: {
      probe: async () => "v1.34.0",
      identify: async () => undefined,
      get: (ref) => memory.get(ref),
      list: async function* () {},
      kinds: async () => ({ kinds: [], silent: [] }),
    },
    destination: { converge: (...args) => (paused ? new Promise(() => {}) : real.converge(...args)) },
  });
  const { ctx, publish, messages, pass, store, clock } = steppedEngine(undefined, { connect });
  await publish([
    cluster("hub", { inCluster: true, management: true }, { setup: "yes" }),
    bootstrapConfig("setup", {}, { ttlSecondsAfterFinished: 0 }),
  ]);
  for (const sweeper = new Sweeper(ctx); messages.deliveries.length === 0; await sweeper.idle()) await sweeper.tick();
  paused = true;
  void deliver(ctx, messages.deliveries[0]);
  await expect.poll(() => store.due(clock.now + MINUTE, 100).then((keys) => keys.map(tableOf))).toContain("delivery");
  paused = false;

  const specs = () => [...memory.objects.values()].filter(({ kind }) => kind === "Job").map(({ spec }) => spec);
  for (const minutes of [0, 1, 1, 17]) await pass(minutes * MINUTE);
  expect(specs().map((spec) => spec.ttlSecondsAfterFinished)).toEqual([undefined]);
  await pass(2 * MINUTE);
  expect(specs().map((spec) => spec.ttlSecondsAfterFinished)).toEqual([600]);
});

test("an index that lags costs time and nothing else, whether it omits a row or still names one", async () => {
  const { store, api, handle, pass, files, messages, clock, ctx } = await started();
  await api.pause({});
  await handle(event("shop", "x"));
  const find = vi.spyOn(store, "find").mockImplementation(async function* () {});
  await api.resume({});
  await pass(5000);
  expect(files()).toEqual([]);
  await pass(MINUTE);
  expect(files()).toEqual([X]);
  find.mockRestore();

  await handle(event("shop", "y", { data: {} }));
  const outdated = await store.due(clock.now + MINUTE, 100);
  await pass(MINUTE);
  vi.spyOn(store, "due").mockResolvedValue(outdated);
  const writes = ["put", "reschedule", "delete"].map((method) => vi.spyOn(store, method));
  const sweeper = new Sweeper(ctx);
  await sweeper.tick();
  await sweeper.idle();
  expect(outdated).not.toEqual([]);
  expect([writes.flatMap(({ mock }) => mock.calls), messages.deliveries]).toEqual([[], []]);
});

test("a lone delivery settles its instance, while a fan-out, or one that has been, is left to sweep", async () => {
  const { handle, publish, pass, store, clock } = await started([
    ...rule("shop", { destinationClusterSelector: { matchLabels: { to: "here" } } }),
    directory("hub"),
    directory("a", { to: "here" }),
  ]);
  const unsettled = async () =>
    (await store.due(clock.now + MINUTE, 10)).filter((key) => tableOf(key) === "instance").length;
  for (const type of ["create", "delete", "create"]) {
    await handle(event("shop", "x", { type }));
    expect(await unsettled()).toBe(0);
  }
  await publish([
    ...rule("shop", { destinationClusterSelector: { matchLabels: { to: "here" } } }),
    directory("hub"),
    directory("a", {}),
    directory("b", { to: "here" }),
  ]);
  await pass(0);
  expect(await unsettled()).toBe(1);
});

test("a duplicate is known for 24 hours, and a tombstone for 30 days after the withdrawal has ended", async () => {
  const { handle, pass, files, api, clock } = await started();
  const login = event("shop", "x");
  await handle(login, event("shop", "x", { type: "delete" }));
  await pass(23 * HOUR);
  await handle(login);
  expect(files()).toEqual([]);
  await pass(2 * HOUR);
  await handle(login);
  expect(files()).toEqual([X]);

  const time = new Date(clock.now - 1000).toISOString();
  await api.pause({});
  await handle(event("shop", "x", { type: "delete" }));
  await pass(40 * DAY);
  await api.resume({});
  await pass(2 * HOUR);
  await pass(2 * HOUR);
  await pass(29 * DAY);
  await handle(event("shop", "x", { time }));
  expect(files()).toEqual([]);
  await pass(2 * DAY);
  expect((await api.status()).rules[0].instances).toEqual({});
});

test("a dead letter is kept, but not replayed once a tombstone could have gone", async () => {
  const { handle, pass, api, messages, drain } = await started();
  await handle(event("shop", "x", { data: {} }));
  messages.events.push({ body: "{ planted", received: "1780272000000-00000000000000000000" });
  await drain();
  await pass(31 * DAY);
  const letters = await api.deadLetters();
  expect(letters.map(({ step }) => step).sort()).toEqual(["decode", "evaluate"]);
  expect(JSON.stringify(await Promise.all(letters.map(({ id }) => api.deadLetter(id))))).not.toContain("planted");
  for (const { id } of letters) await expect(api.replay(id)).rejects.toThrow("older than 30 days");
});

test("an instance whose cluster has left the catalog is forgotten after 30 days, and its objects stay", async () => {
  const { handle, publish, pass, api, files } = await started();
  await handle(event("shop", "x"));
  await publish(rule("shop"));
  for (const days of [0, 1, 28]) await pass(days * DAY);
  expect((await api.status()).rules[0].instances).toEqual({ waiting: 1 });
  for (const days of [2, 31, 1, 31]) await pass(days * DAY);
  expect([(await api.status()).rules[0], files()]).toMatchObject([{ instances: {}, troubles: [] }, [X]]);
});

test("any order and any repeats end in what the newest event of each identity asks for", async () => {
  const step = fc.record({ subject: fc.constantFrom("x", "y"), type: fc.constantFrom("create", "create", "delete") });
  const schedule = fc.array(step, { minLength: 1, maxLength: 8 }).chain((steps) => {
    const events = steps.map(({ subject, type }, n) =>
      event("shop", subject, { type, sequence: `${n + 7}`, data: { value: `v${n}` } }),
    );
    const twice = [...events, ...events];
    return fc.tuple(
      fc.constant(events),
      fc.shuffledSubarray(twice, { minLength: twice.length }),
      fc.infiniteStream(fc.boolean()),
    );
  });
  const property = fc.asyncProperty(schedule, async ([events, arrivals, together]) => {
    const { ingest, messages, worker, drain, files, valueOf: held } = await started();
    for (const arrival of arrivals) {
      await ingest([arrival]);
      if (together.next().value) continue;
      // Workers that no queue keeps apart.
      const racing = [
        ...messages.events.splice(0).map((each) => evaluate(worker(), each)),
        ...messages.deliveries.splice(0).map((each) => deliver(worker(), each)),
      ];
      await Promise.all(racing);
    }
    await drain();
    const newest = ["x", "y"]
      .map((subject) => events.findLast((each) => each.subject === subject))
      .filter((each) => each?.type === "create");
    expect(files().map((file) => held(file))).toEqual(newest.map(({ data }) => data.value));
  });
  await fc.assert(property, { seed: 465, numRuns: 40 });
});

test("a failure holds back the rest of its own group only", async () => {
  const { ctx } = await started();
  const messages = ["a1", "b1", "a2", "b2", "a3"].map((id) => ({ id, group: id[0], body: "", received: "" }));
  const [handled, undone] = [[], []];
  const handle = async (_ctx, { id }) => {
    handled.push(id);
    if (id === "a2") throw new Fault("down");
  };
  await Promise.all(
    handleInGroupOrder(ctx, messages, {
      step: "evaluate",
      handle,
      finished: ({ id }, done) => void (done || undone.push(id)),
    }),
  );
  expect([handled.sort(), undone]).toEqual([
    ["a1", "a2", "b1", "b2"],
    ["a2", "a3"],
  ]);
});

test("a name that was noted and never written is not listed as delivered", async () => {
  const { publish, handle, ctx, api } = steppedEngine();
  await publish([...rule("shop"), directory("a")]);
  await handle(event("shop", "ann"));
  // As an attempt leaves it that was overtaken between noting its names and its first write.
  for await (const { value } of ctx.tables.deliveries.list(PARTITIONS.deliveries("EventTrigger/shop"))) {
    const noted = { apiVersion: "v1", kind: "ConfigMap", namespace: "shop", name: "never", origin: "gone" };
    await ctx.tables.deliveries.set({ ...value, inventory: [...value.inventory, noted] });
  }
  const [{ deliveries }] = (await api.explain({ subject: "ann" })).instances;
  expect(deliveries).toMatchObject([{ status: "delivered", objects: ["ConfigMap/shop/ann"] }]);
});

test("a slow refresh of a removed rule leaves the listings that the rule has got since it returned", async () => {
  const { ctx, store, worker, publish } = await started([directory("a")]);
  const query = { apiVersion: "v1", kind: "Secret" };
  const listing = { rule: "EventTrigger/shop", cluster: "default/a", query, revision: "new" };
  async function comeBack() {
    await publish(SHOP);
    await ctx.tables.listings.set(listing);
  }
  const slow = stalling(store, "list", (partition) => partition === PARTITIONS.listings(listing.rule), comeBack);
  await refreshRule(worker({ store: slow }), listing.rule, 0, {});
  expect((await ctx.tables.listings.get(KEYS.listing(listing)))?.value).toEqual(listing);
});

test("a group's stalled worker does not bring back the children of its decision", async () => {
  const aggregatedSelection = `function evaluate()
    local metadata = { namespace = "default", name = resources[1].data.child }
    return { resources = { { apiVersion = "v1", kind = "ConfigMap", metadata = metadata } } }
  end`;
  const resourceSelectors = [{ group: "", version: "v1", kind: "ConfigMap" }];
  const { ctx, store, worker, handle, pass, files } = await started([
    source("shop", { collectResources: true, resourceSelectors, aggregatedSelection }),
    trigger("shop"),
    template("shop", plainConfigMap("shop", "{{ .MatchingResource.Name }}", "copied")),
    directory("a"),
  ]);
  async function choose(child: string) {
    const object = {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "choice", namespace: "default" },
      data: { child },
    };
    await handle(resourceEvent(object, { id: child, source: "agent", cluster: "default/a" }));
    await pass(2000);
  }
  await choose("first");
  // The worker has decided, and is about to look at its group's children.
  const isOfChildren = (_, prefix) => prefix?.endsWith("-");
  const slow = stalling(store, "list", isOfChildren, () => choose("second"));
  const group = { key: ["all", "shop"], subject: "shop", cluster: "default/a", ordered: false };
  await evaluateGroup(worker({ store: slow }), "EventTrigger/shop", group);
  const living = [];
  for await (const { value } of ctx.tables.instances.list(PARTITIONS.instances("EventTrigger/shop"))) {
    if (value.identity.parent && value.status === "active") living.push(value.identity.subject);
  }
  expect([living, files()]).toEqual([["default/second"], ["a/shop/configmap/second.yaml"]]);
});

test("a cluster that leaves before sweep has recorded it is known when it returns under another name", async () => {
  const { ctx, publish, ingest, messages, api, drain, handle, files } = steppedEngine();
  const rules = SHOP.filter(({ kind }) => kind !== "FairleadCluster");
  await publish(SHOP);
  await ingest([event("shop", "x")]);
  await evaluate(ctx, messages.events.pop());
  await deliver(ctx, messages.deliveries.pop());
  await publish(rules);
  await api.approve({});
  await drain();
  await publish([...rules, { ...directory("a"), metadata: { ...directory("a").metadata, name: "renamed" } }]);
  await drain();
  expect(files()).toEqual([X]);
  await handle(event("shop", "x", { type: "delete" }));
  expect(files()).toEqual([]);
});
