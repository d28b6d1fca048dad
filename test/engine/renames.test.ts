// Renames of directory clusters, and upheavals of a cluster in memory. test/e2e/identity.test.ts has the real servers.
import { readFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { MemoryStore } from "../../shared/adapters/memory/store.ts";
import { connectDirectory } from "../../shared/destinations/directory/index.ts";
import { createDestination } from "../../shared/destinations/objects/index.ts";
import { spreadCatalog } from "../../shared/engine/catalog/refresh.ts";
import { reconsider } from "../../shared/engine/evaluate/group.ts";
import { createKeyring } from "../../shared/engine/store/keyring.ts";
import { KEYS, PARTITIONS } from "../../shared/engine/store/tables.ts";
import { Sweeper } from "../../shared/engine/sweep/index.ts";
import { ClusterError } from "../../shared/model/cluster.ts";
import { MemoryObjects } from "../destinations/memory.ts";
import { DAY, HOUR, MINUTE, STORE_KEY, steppedEngine } from "../support/engine.ts";
import { cluster, configMapIn, event, rule, source, template, trigger } from "../support/objects.ts";

/** The cluster `name`, kept in the folder `place`. */
const at = (name: string, place: string, labels?: object) => cluster(name, { directory: `../out/${place}` }, labels);
const file = (place: string, subject: string) => `${place}/shop/configmap/${subject}.yaml`;
const changesIn = async (api) =>
  (await api.status()).clusters.flatMap(({ changes }) => changes.map((each) => `${each.cluster} ${each.change}`));

async function withSubjects(documents: unknown[], ...subjects: string[]) {
  const engine = steppedEngine();
  const edit = async (next: unknown[]) => {
    expect(await engine.publish(next)).toEqual([]);
    await engine.drain();
  };
  await edit(documents);
  await engine.handle(...subjects.map((subject) => event("shop", subject)));
  return { ...engine, edit };
}

test("a renamed cluster keeps its objects past day 31, and a ttl still ends one", async () => {
  const shop = [source("shop"), trigger("shop"), template("shop", configMapIn("shop"))];
  const brief = [
    source("brief"),
    trigger("brief", {}, { "fairlead.dev/ttl": "1h" }),
    template("brief", configMapIn("brief")),
  ];
  const { edit, handle, pass, files, api } = await withSubjects([...shop, ...brief, at("old", "a")], "ann");
  await handle(event("brief", "grant"));
  await edit([...shop, ...brief, at("new", "a")]);
  expect(await changesIn(api)).toEqual(["default/new renamed"]);
  await pass(2 * HOUR);
  expect(files()).toEqual([file("a", "ann")]);
  await pass(31 * DAY);
  await pass(HOUR);
  expect(files()).toEqual([file("a", "ann")]);
  expect(await api.status()).toMatchObject({ holds: [], clusters: [{ cluster: "default/new", changes: [] }] });
});

test("a template sees the new name, and keeps its generated values", async () => {
  const text = configMapIn("shop", "  cluster: {{ .Cluster.metadata.name }}\n  password: {{ randAlphaNum 12 }}\n");
  const { edit, folder } = await withSubjects([...rule("shop", {}, text), at("old", "a")], "ann");
  const data = () => /\ndata:\n(.*\n){3}/.exec(readFileSync(folder.at("out", file("a", "ann")), "utf8"))[0];
  const before = data();
  await edit([...rule("shop", {}, text), at("new", "a")]);
  expect(data()).toBe(before.replace("cluster: old", "cluster: new"));
  expect(data()).toContain("cluster: new");
});

test("a pause follows the cluster, and commands take its new name", async () => {
  const { edit, handle, files, api, pass } = await withSubjects([...rule("shop"), at("old", "a")], "ann");
  await api.pause({ cluster: "old" });
  await edit([...rule("shop"), at("new", "a")]);
  await handle(event("shop", "bob"));
  expect(files()).toEqual([file("a", "ann")]);
  expect((await api.status()).rules[0].troubles).toMatchObject([{ cluster: "default/new", status: "paused" }]);
  await expect(api.resume({ cluster: "old" })).rejects.toThrow('there is no cluster "old"');
  expect((await api.resume({ cluster: "new" })).message).toBe("Resumed default/new.");
  await pass(MINUTE);
  expect(files()).toEqual([file("a", "ann"), file("a", "bob")]);
});

test("a new cluster can take the name that another has left", async () => {
  const { edit, handle, files, api } = await withSubjects([...rule("shop"), at("edge", "a")], "ann");
  await edit([...rule("shop"), at("retired", "a"), at("edge", "b")]);
  await handle(event("shop", "bob", { cluster: "default/edge" }));
  expect(files()).toEqual([file("a", "ann"), file("b", "bob")]);
  expect((await api.explain({ subject: "bob" })).instances).toMatchObject([{ cluster: "default/edge" }]);
  await handle(event("shop", "ann", { type: "delete", cluster: "default/retired" }));
  expect(files()).toEqual([file("b", "bob")]);
});

test("two clusters can swap their names", async () => {
  const { edit, handle, files } = await withSubjects([...rule("shop"), at("blue", "a"), at("green", "b")]);
  await handle(event("shop", "ann", { cluster: "default/blue" }));
  await edit([...rule("shop"), at("green", "a"), at("blue", "b")]);
  expect(files()).toEqual([file("a", "ann")]);
  await handle(event("shop", "ann", { type: "delete", cluster: "default/green" }));
  expect(files()).toEqual([]);
});

test.each([
  ["the old name goes first", []],
  ["the new name comes first", [at("old", "a"), at("new", "a")]],
])("a rename in two edits carries on when %s", async (_, meanwhile) => {
  const { edit, handle, files, api, pass } = await withSubjects([...rule("shop"), at("old", "a")], "ann", "bob");
  await edit([...rule("shop"), ...meanwhile]);
  await handle(event("shop", "bob", { data: { value: "two" } }));
  await edit([...rule("shop"), at("new", "a")]);
  await pass(MINUTE);
  expect(files()).toEqual([file("a", "ann"), file("a", "bob")]);
  expect(await api.status()).toMatchObject({ clusters: [{ cluster: "default/new" }], rules: [{ troubles: [] }] });
  await handle(...["ann", "bob"].map((subject) => event("shop", subject, { type: "delete", cluster: "default/new" })));
  expect(files()).toEqual([]);
});

test.each([
  ["for the event's own cluster", {}],
  ["that go to selected clusters", { destinationClusterSelector: { matchLabels: { env: "test" } } }],
])("with two keys, generated values %s leave no conflict", async (_, spec) => {
  const shop = rule("shop", spec, configMapIn("shop", "  password: {{ randAlphaNum 12 }}\n"));
  const { edit, handle, folder, files, api, pass } = await withSubjects([...shop, at("old", "a")], "ann");
  const password = () => /password: .*/.exec(readFileSync(folder.at("out", file("a", "ann")), "utf8"))[0];
  const before = password();
  await edit([...shop, at("old", "a"), at("new", "a")]);
  await edit([...shop, at("new", "a")]);
  await handle(event("shop", "ann", { data: { value: "two" } }), event("shop", "bob"));
  await pass(HOUR);
  expect([(await api.status()).rules[0].troubles, password()]).toEqual([[], before]);
  await handle(event("shop", "ann", { type: "delete" }));
  expect(files()).toEqual([file("a", "bob")]);
});

test("an object that a lower tier takes over is called delivered under neither of two keys", async () => {
  const everywhere = { destinationClusterSelector: { matchLabels: { env: "test" } } };
  const rules = [...rule("shop", everywhere), ...rule("rival", { tier: 1 }, configMapIn("shop"))];
  const { edit, handle, api } = await withSubjects([...rules, at("old", "a"), at("new", "a")], "ann");
  await edit([...rules, at("new", "a")]);
  await handle(event("rival", "ann"));
  const { instances } = await api.explain({ rule: "shop" });
  expect(new Set(instances.flatMap(({ deliveries }) => deliveries.map(({ status }) => status)))).toEqual(
    new Set(["conflict"]),
  );
});

test("a cluster with two keys takes one place in a rollout", async () => {
  const shop = (more = "") => rule("shop", { maxUpdate: 1 }, configMapIn("shop", more));
  const { edit, folder, api, pass } = await withSubjects([...shop(), at("old", "a"), at("new", "a")], "ann");
  await edit([...shop(), at("new", "a")]);
  await edit([...shop("  edition: second\n"), at("new", "a")]);
  await pass(10 * MINUTE);
  expect(readFileSync(folder.at("out", file("a", "ann")), "utf8")).toContain("edition: second");
  expect((await api.status()).rules[0].troubles).toEqual([]);
});

test("of two names with other labels, the one that leaves keeps its objects", async () => {
  const other = at("other", "a", { role: "other" });
  const { edit, files, api, pass } = await withSubjects([...rule("shop"), at("edge", "a"), other], "ann");
  await edit([...rule("shop"), other]);
  await pass(32 * DAY);
  await pass(32 * DAY);
  expect(files()).toEqual([file("a", "ann")]);
  expect(await changesIn(api)).toEqual([]);
});

test("a destinationCluster waits under the old name, and goes on under the new", async () => {
  const shop = (name: string) =>
    rule("shop", { destinationCluster: { apiVersion: "fairlead.dev/v1alpha1", kind: "FairleadCluster", name } });
  const { edit, handle, files, api } = await withSubjects([...shop("old"), at("hub", "h"), at("old", "a", {})], "ann");
  await edit([...shop("old"), at("hub", "h"), at("new", "a", {})]);
  expect((await api.status()).rules[0].troubles).toMatchObject([{ reason: { code: "UnknownCluster" } }]);
  await edit([...shop("new"), at("hub", "h"), at("new", "a", {})]);
  expect(files()).toEqual([file("a", "ann")]);
  await handle(event("shop", "ann", { type: "delete" }));
  expect(files()).toEqual([]);
});

function inMemory() {
  const server = { objects: new MemoryObjects("a"), uid: "first", resourceVersion: "100", isDown: false };
  const answer = async (value: unknown) =>
    server.isDown ? Promise.reject(new ClusterError("Unreachable", "down")) : value;
  const api = {
    probe: () => answer("v1.34.0"),
    identify: () => answer({ uid: server.uid, server: "https://a", resourceVersion: server.resourceVersion }),
    kinds: async () => ({ kinds: [{ apiVersion: "v1", kind: "ConfigMap" }], silent: [] }),
    async *list() {
      yield [...server.objects.objects.values()].filter(({ kind }) => kind === "ConfigMap");
    },
  };
  const converge = (...work) => createDestination(server.objects, createKeyring(STORE_KEY)).converge(...work);
  const connect = ({ type, path }) =>
    type === "directory"
      ? connectDirectory(engine.folder.at("out", path.split("/").at(-1)), { keyring: createKeyring(STORE_KEY) })
      : { api, destination: { converge } };
  const engine = steppedEngine(undefined, { connect });
  const holds = async (name: string) =>
    (await server.objects.get({ apiVersion: "v1", kind: "ConfigMap", namespace: "shop", name })) !== undefined;
  return { ...engine, server, holds, edge: cluster("edge", { kubeconfig: { path: "edge" } }) };
}

test("a rule that waits for approval fills a rebuilt cluster too", async () => {
  const { publish, handle, pass, server, holds, edge, api } = inMemory();
  await publish([...rule("shop"), edge]);
  await handle(event("shop", "ann"));
  await publish([edge]);
  Object.assign(server, { objects: new MemoryObjects("a"), uid: "second" });
  await pass(MINUTE);
  expect(await holds("ann")).toBe(true);
  expect((await api.status()).holds).toMatchObject([{ rule: "EventTrigger/shop", deletions: 1 }]);
});

test.each([
  ["is taken for a restore", "1000000100", ["default/edge restored"]],
  ["of a busy minute is not", "900000", []],
])("a leap of the resourceVersion %s", async (_, resourceVersion, changes) => {
  const { publish, handle, pass, server, holds, edge, api } = inMemory();
  await publish([...rule("shop"), edge]);
  await handle(event("shop", "ann"));
  Object.assign(server, { objects: new MemoryObjects("a"), resourceVersion });
  await pass(MINUTE);
  expect(await changesIn(api)).toEqual(changes);
  expect(await holds("ann")).toBe(changes.length > 0);
});

test("a second restore is seen, although it comes before the probe after the first", async () => {
  const { publish, handle, pass, server, holds, edge, api, ctx, clock } = inMemory();
  await publish([...rule("shop"), edge]);
  await handle(event("shop", "ann"));
  // Time passes within a probe, as it does outside a test.
  const { update } = ctx.tables.clusterRecords;
  ctx.tables.clusterRecords.update = (...asked) => {
    clock.now++;
    return update.apply(ctx.tables.clusterRecords, asked);
  };
  for (const resourceVersion of ["90", "80"]) {
    Object.assign(server, { objects: new MemoryObjects("a"), resourceVersion });
    await pass(ctx.settings.probeMs + 1000);
    expect(await holds("ann")).toBe(true);
  }
  expect(await changesIn(api)).toEqual(["default/edge restored"]);
});

test("a cluster that is rebuilt and renamed between two probes carries on, and is filled again", async () => {
  const { publish, handle, pass, server, holds, edge, api } = inMemory();
  await publish([...rule("shop"), edge]);
  await handle(event("shop", "ann"));
  Object.assign(server, { objects: new MemoryObjects("a"), uid: "second" });
  await publish([...rule("shop"), cluster("paris", edge.spec)]);
  await pass(MINUTE);
  expect(await holds("ann")).toBe(true);
  expect((await changesIn(api)).sort()).toEqual(["default/paris rebuilt", "default/paris renamed"]);
  expect((await api.explain({ subject: "ann" })).instances).toHaveLength(1);
});

test.each([
  { uid: "first", stays: true },
  { uid: "another", stays: false },
])(
  "a source cluster that is renamed with its kubeconfig while down deletes nothing until it answers: %j",
  async ({ uid, stays }) => {
    const { publish, handle, pass, server, edge, files, api } = inMemory();
    const fixed = [
      ...rule("shop", { destinationClusterSelector: { matchLabels: { role: "copy" } } }),
      at("copy", "b", { role: "copy" }),
    ];
    await publish([...fixed, edge]);
    await handle(event("shop", "ann"));
    server.isDown = true;
    await publish([...fixed, cluster("paris", { kubeconfig: { path: "paris" } })]);
    await pass(HOUR);
    expect(files()).toEqual([file("b", "ann")]);
    expect((await api.status()).rules[0].troubles).toMatchObject([{ reason: { code: "MayBeRenamed" } }]);

    Object.assign(server, { isDown: false, uid });
    for (const _ of [1, 2, 3]) await pass(10 * MINUTE);
    expect([files(), (await api.status()).rules[0].troubles]).toEqual([stays ? [file("b", "ann")] : [], []]);
  },
);

test("an end that only the new name has heard reaches an instance that was decided before the refresh", async () => {
  const { ctx, clock, publish, handle, drain, pass, server, edge, files } = inMemory();
  const fixed = [
    ...rule("shop", { destinationClusterSelector: { matchLabels: { role: "copy" } } }),
    at("copy", "b", { role: "copy" }),
  ];
  await publish([...fixed, edge]);
  await handle(event("shop", "ann"));
  const { value: earlier } = await ctx.tables.instances.list(PARTITIONS.instances("EventTrigger/shop")).next();
  server.isDown = true;
  await publish([...fixed, cluster("paris", { kubeconfig: { path: "paris" } })]);
  await pass(MINUTE);
  await handle(event("shop", "ann", { type: "delete" }));
  expect(files()).toEqual([file("b", "ann")]);

  server.isDown = false;
  const sweeper = new Sweeper(ctx);
  while ((await ctx.catalogs.current()).keysOf("default/paris").length < 2) {
    clock.now += MINUTE;
    await sweeper.tick();
    await sweeper.idle();
  }
  await reconsider(ctx, earlier.value);
  await drain();
  expect(files()).toEqual([]);
});

test("what a restore brings back of a rule that was removed is withdrawn again", async () => {
  const { publish, handle, pass, server, holds, edge, api } = inMemory();
  await publish([...rule("shop"), edge]);
  await handle(event("shop", "ann"));
  const restore = server.objects.backUp();
  await publish([edge]);
  await api.approve({});
  await pass(MINUTE);
  expect(await holds("ann")).toBe(false);
  restore();
  server.resourceVersion = "90";
  await pass(MINUTE);
  expect([await holds("ann"), await changesIn(api)]).toEqual([false, ["default/edge restored"]]);
});

test("the first look at a large fleet stops when it is told to, and the next goes on from there", async () => {
  const { publish, worker, ctx, store, pass, api } = inMemory();
  await publish(Array.from({ length: 200 }, (_, n) => cluster(`edge-${n}`, { kubeconfig: { path: `edge-${n}` } })));
  const put = vi.spyOn(store, "put");
  for (const writesUntilStop of [50, 200]) {
    const deadline = new AbortController();
    put.mockClear().mockImplementation((...row) => {
      if (put.mock.calls.length === writesUntilStop) deadline.abort();
      return MemoryStore.prototype.put.apply(store, row);
    });
    const head = await ctx.tables.head.get(KEYS.head);
    await expect(spreadCatalog(worker({ signal: deadline.signal }), head)).rejects.toThrow("aborted");
    expect(put.mock.calls.length).toBeLessThan(writesUntilStop + 20);
  }
  put.mockRestore();
  await pass(MINUTE);
  expect((await api.status()).clusters.filter(({ state }) => state === "ready")).toHaveLength(200);
});
