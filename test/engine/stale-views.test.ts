// A worker acts on what was true before an import, before the catalog brought a cluster, or before a dry run ended.
import { describe, expect, test, vi } from "vitest";
import { exportTo, importFrom } from "../../cli/backup.ts";
import { spreadCatalog } from "../../shared/engine/catalog/refresh.ts";
import { probe } from "../../shared/engine/clusters/probe.ts";
import { deliver } from "../../shared/engine/deliver/index.ts";
import { evaluate } from "../../shared/engine/evaluate/index.ts";
import { DEFAULT_SETTINGS } from "../../shared/engine/settings.ts";
import { KEYS, PARTITIONS, tableOf } from "../../shared/engine/store/tables.ts";
import { continueSearch, meetClusters } from "../../shared/engine/sweep/reclaim/search.ts";
import { HOUR, MINUTE, steppedEngine } from "../support/engine.ts";
import { cluster, directory, event, rule } from "../support/objects.ts";
import { replacing, stalling } from "../support/stalling.ts";

test("an attempt that outlasts an import leaves its object to the search", async () => {
  const engine = steppedEngine(undefined, { settings: { ...DEFAULT_SETTINGS, cacheMs: 0 } });
  const { ctx, api, messages, files } = engine;
  await engine.publish([...rule("shop"), directory("a")]);
  await engine.drain();
  const backup = engine.folder.at("backup");
  await exportTo(api, backup);
  await engine.ingest([event("shop", "web")]);
  await evaluate(ctx, messages.events.shift());

  const isResult = (row) => tableOf(row) === "delivery" && files().includes("a/shop/configmap/web.yaml");
  const store = stalling(engine.store, "put", isResult, () => importFrom(api, backup, true));
  await deliver(engine.worker({ store }), messages.deliveries.shift());
  expect((await ctx.controls.get()).restored).toBeDefined();
  expect((await engine.store.scan(undefined, 1000)).rows.map(tableOf)).not.toContain("delivery");
  await api.resume({});
  await engine.pass(MINUTE);
  expect(files()).toContain("a/shop/configmap/web.yaml");
});

const EDGE = cluster("edge", { kubeconfig: { path: "edge" } });

function withAnsweringClusters() {
  const api = {
    probe: async () => "v1.34.0",
    identify: async () => ({ uid: "first", server: "https://edge", resourceVersion: "1" }),
    kinds: async () => ({ kinds: [], silent: [] }),
  };
  return steppedEngine(undefined, { connect: () => ({ api }) });
}

test.each([
  ["probe", (ctx) => probe(ctx, "default/edge")],
  ["search", async (ctx) => continueSearch(ctx, await ctx.tables.searches.get(KEYS.search("default/edge")))],
])("a worker with the earlier catalog leaves a new cluster its %s", async (_, work) => {
  const { ctx, worker, publish, store } = withAnsweringClusters();
  await publish([]);
  const behind = worker();
  await behind.catalogs.current();
  await publish([EDGE]);
  await meetClusters(ctx, 0);
  await spreadCatalog(ctx, await ctx.tables.head.get(KEYS.head));

  const removals = vi.spyOn(store, "delete");
  await work(behind);
  expect(removals).not.toHaveBeenCalled();
});

const REMOVERS = [
  ["probe", (ctx) => probe(ctx, "default/edge")],
  ["search", async (ctx) => continueSearch(ctx, await ctx.tables.searches.get(KEYS.search("default/edge")))],
  ["catalog", (ctx) => meetClusters(ctx, 0)],
] as const;

describe.each(REMOVERS)("in the work on a %s", (_, work) => {
  async function afterLeaving() {
    const engine = withAnsweringClusters();
    await engine.publish([EDGE]);
    await engine.drain();
    await engine.pass(1000);
    await engine.publish([]);
    return engine;
  }

  test.each([
    ["goes on", false, false],
    ["crashes", true, false],
    ["stalls for long and crashes", true, true],
  ])("a cluster that returns during a removal is probed and searched, if the worker %s", async (_, crashes, isLong) => {
    const { ctx, api, store, worker, publish, pass } = await afterLeaving();
    const comeBack = vi.fn(async () => {
      await publish([EDGE]);
      await meetClusters(ctx, 0);
      await spreadCatalog(ctx, await ctx.tables.head.get(KEYS.head));
      if (isLong) await pass(MINUTE);
    });
    async function remove(key, etag) {
      const isRemoved = await store.delete(key, etag);
      if (crashes) throw new Error("crashed");
      return isRemoved;
    }
    const slow = stalling(replacing(store, "delete", remove), "delete", () => true, comeBack);
    const ending = work(worker({ store: slow }));
    await (crashes ? expect(ending).rejects.toThrow("crashed") : ending);
    expect(comeBack).toHaveBeenCalledOnce();
    await pass(MINUTE);
    expect((await api.status()).clusters).toMatchObject([{ cluster: "default/edge", state: "ready" }]);
    expect((await ctx.tables.searches.get(KEYS.search("default/edge")))?.value.listed).toBe(true);
  });

  test("a cluster that stays away leaves no record of its probes or its search, and no task", async () => {
    const { ctx, store, pass } = await afterLeaving();
    await work(ctx);
    await pass(HOUR);
    const { rows } = await store.scan(undefined, 1000);
    const partitions = [PARTITIONS.health, PARTITIONS.searches];
    expect(rows.filter(({ partition, id }) => partitions.includes(partition) || id.startsWith("remove/"))).toEqual([]);
  });
});

test("what the last replica of a dry run takes during a rolling update is delivered soon after it", async () => {
  const { worker, publish, ingest, messages, pass, files } = steppedEngine();
  const outgoing = worker({ settings: { ...DEFAULT_SETTINGS, dryRun: true } });
  const documents = [...rule("shop"), directory("a")];
  await publish(documents, outgoing);
  await publish(documents);
  await pass(MINUTE);

  await ingest([event("shop", "web")]);
  await evaluate(outgoing, messages.events.shift());
  await deliver(outgoing, messages.deliveries.shift());
  await pass(0);
  expect(files()).toEqual([]);
  await pass(DEFAULT_SETTINGS.settleMs);
  expect(files()).toContain("a/shop/configmap/web.yaml");
});
