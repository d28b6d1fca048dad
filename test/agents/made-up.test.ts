// How much work a cluster can cause by what it reports. The engine is stepped by hand.
import { basename } from "node:path";
import { expect, test, vi } from "vitest";
import { feedsOf } from "../../shared/adapters/nats/config.ts";
import { connectDirectory } from "../../shared/destinations/directory/index.ts";
import { MARKS } from "../../shared/destinations/objects/index.ts";
import { KEYS, PARTITIONS } from "../../shared/engine/store/tables.ts";
import { MOST_TAKEN_FROM_AGENT } from "../../shared/engine/sweep/reclaim/allowance.ts";
import { continueSearch, searchInTurn } from "../../shared/engine/sweep/reclaim/search.ts";
import { readFeeds } from "../../shared/engine/watch/broker-secret.ts";
import { agentServer } from "../../shared/model/agent.ts";
import { BROKER_SECRET, BROKER_URL_ANNOTATION } from "../../shared/model/broker.ts";
import { ClusterError } from "../../shared/model/cluster.ts";
import { MINUTE, steppedEngine } from "../support/engine.ts";
import { configMapIn, directory, event, rule } from "../support/objects.ts";
import { behindAgent } from "./support.ts";

const EDGE = "default/edge";
const SHOP = "EventTrigger/shop";
const REFUSAL = { code: "Forbidden", message: "it takes no write" };

async function fleet(documents: object[] = [behindAgent("edge")], parts = {}) {
  const says = { version: 1000, isUp: true, hasIdentity: true, objects: [], secret: undefined };
  const ask = async <Answer>(answer: Answer) => {
    if (!says.isUp) throw new ClusterError("Unreachable", "no agent is connected");
    return answer;
  };
  const api = {
    probe: () => ask("v1.34.0"),
    identify: () =>
      ask(says.hasIdentity ? { uid: "a", server: agentServer("key"), resourceVersion: `${says.version}` } : undefined),
    kinds: vi.fn(() => ask({ kinds: [{ apiVersion: "v1", kind: "ConfigMap" }], silent: [] })),
    async *list() {
      yield says.objects;
    },
    get: () => ask(says.secret),
  };
  const destination = {
    converge: async (works) =>
      works.map(({ inventory }) => ({ status: "waiting", reason: REFUSAL, inventory, changes: [], done: [] })),
  };
  const connect = ({ path }) =>
    path
      ? connectDirectory(engine.folder.at("out", basename(path)), { keyring: engine.ctx.keyring })
      : { api, destination, close() {} };
  const engine = steppedEngine(undefined, { connect, ...parts });
  await engine.publish(documents);
  await engine.drain();
  return {
    ...engine,
    says,
    searches: () => api.kinds.mock.calls.length,
    probe: () => engine.pass(engine.ctx.settings.probeMs),
  };
}

test("an agent's NATS Secret is used only with the cluster's own URL, which replaces every address", async () => {
  const { ctx, says, publish } = await fleet();
  const configuration = { url: "nats://a.example.test,b.example.test", subjects: ["a"], streams: [{ name: "b" }] };
  const text = JSON.stringify({ nats: { configuration }, jetstream: { configuration } });
  const read = () => readFeeds(ctx, EDGE, { brokers: { feedsOf, listen: vi.fn() } }, ctx.signal);
  expect((await read()).feeds).toEqual([]);
  says.secret = { apiVersion: "v1", kind: "Secret", data: { [BROKER_SECRET.name]: btoa(text) } };
  await expect(read()).rejects.toThrow(`annotate the cluster with ${BROKER_URL_ANNOTATION}`);

  const edge = behindAgent("edge");
  const annotations = { [BROKER_URL_ANNOTATION]: "nats://127.0.0.1:4333" };
  await publish([{ ...edge, metadata: { ...edge.metadata, annotations } }]);
  const addresses = (await read()).feeds.flatMap(({ servers }) => servers.map(({ host, port }) => `${host}:${port}`));
  expect(addresses).toEqual(Array(4).fill("127.0.0.1:4333"));
});

test("restores at every probe make one catalog in five minutes, and the last is not forgotten", async () => {
  const { ctx, says, probe, pass } = await fleet();
  await probe();
  const { number } = await ctx.catalogs.current();
  const catalogs = async () => (await ctx.catalogs.current()).number - number;
  for (let count = 0; count < 10; count++) {
    says.version--;
    await probe();
  }
  expect(await catalogs()).toBe(1);
  says.version += 100;
  await pass(5 * MINUTE);
  expect(await catalogs()).toBe(2);
  await pass(6 * MINUTE);
  expect(await catalogs()).toBe(2);
});

test("an agent that gives its identity at every other probe is not new each time", async () => {
  const { says, probe, searches } = await fleet();
  const before = searches();
  for (let count = 0; count < 6; count++) {
    says.hasIdentity = !says.hasIdentity;
    await probe();
  }
  expect(searches()).toBe(before);
});

test.each([
  { size: 1, begun: [1, 1, 1] },
  { size: 10, begun: [4, 8, 10] },
])("of $size clusters that return at once, four a second are searched", async ({ size, begun }) => {
  const { says, pass, searches } = await fleet(Array.from({ length: size }, (_, index) => behindAgent(`c${index}`)));
  await pass(MINUTE);
  says.isUp = false;
  await pass(MINUTE);
  says.isUp = true;
  const before = searches();
  const counts: number[] = [];
  for (const ms of [MINUTE, 1000, 1000]) counts.push(await pass(ms).then(() => searches() - before));
  expect(counts).toEqual(begun);
});

test("made-up marks add only so much to the store, over all searches, until an operator asks for more", async () => {
  const marks = Object.create(MARKS, {
    ownersOf: { value: ({ owner }) => [{ installation: ctx.settings.installation, ...owner }] },
  });
  const { ctx, says, api } = await fleet([behindAgent("edge"), ...rule("shop")], { marks });
  const marked = (index: number, rule: string) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `a${index}`, namespace: "a", owner: { rule, instance: `${index}`.padStart(24, "0") } },
  });
  says.objects = Array.from({ length: 120 }, (_, index) =>
    marked(index, index < 5 ? "EventTrigger/shop" : `EventTrigger/unknown-${index}`),
  );
  const stored = () => ctx.tables.searches.get(KEYS.search(EDGE));
  async function instancesAfterSearch() {
    await continueSearch(ctx, await stored());
    return (
      await ctx.tables.instances.range(PARTITIONS.instances("EventTrigger/shop"), { from: "0", to: "g", limit: 10 })
    ).length;
  }
  await ctx.tables.searches.set({ ...(await stored()).value, taken: MOST_TAKEN_FROM_AGENT - 2 });
  for (let count = 0; count < 2; count++) {
    await searchInTurn(ctx, EDGE);
    expect(await instancesAfterSearch()).toBe(2);
  }
  expect((await stored()).value.strays).toHaveLength(100);
  await api.reclaim({ cluster: EDGE });
  expect(await instancesAfterSearch()).toBe(5);
});

/** The rule `shop` delivers to the directory `a`. The cluster `edge` reports marks of that instance, and takes no write. */
async function withCopiedMarks(count: number, spec = {}) {
  const marks = Object.create(MARKS, {
    ownersOf: { value: ({ owner }) => (owner ? [owner] : []) },
    wholeOwnersOf: { value: ({ owner }) => (owner ? [owner] : []) },
  });
  const clusters = [directory("a"), behindAgent("edge", {})];
  const engine = await fleet([...clusters, ...rule("shop", spec)], { marks });
  await engine.handle(event("shop", "ann", { cluster: "default/a" }));
  const { ctx, says } = engine;
  const [{ value }] = await ctx.tables.instances.range(PARTITIONS.instances(SHOP), { from: "0", to: "g", limit: 1 });
  const owner = { installation: ctx.settings.installation, rule: SHOP, instance: value.id };
  says.objects = Array.from({ length: count }, (_, index) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `a${index}`, namespace: "a", uid: `${index}`, owner },
  }));
  await engine.api.reclaim({ cluster: EDGE });
  await engine.drain();
  const delivery = await ctx.tables.deliveries.get(KEYS.delivery({ ...owner, cluster: EDGE }));
  expect(delivery.value.inventory).toHaveLength(count);
  /** Gives what then waits for approval. */
  async function edit(text: string, remaining = clusters) {
    await engine.publish([...remaining, ...rule("shop", spec, text)]);
    await engine.drain();
    return (await ctx.catalogs.current()).head.holds.map(({ cause, deletions }) => ({ cause, deletions }));
  }
  return { ...engine, edit };
}

test("objects with copied marks that a cluster will not delete make no edit wait, also after it has left", async () => {
  const { edit, files } = await withCopiedMarks(101);
  expect(await edit(configMapIn("moved"))).toEqual([]);
  expect(await edit(configMapIn("moved"), [directory("a")])).toEqual([]);
  expect(await edit(configMapIn("again"), [directory("a")])).toEqual([]);
  expect(files().filter((file) => file.endsWith("ann.yaml"))).toEqual(["a/again/configmap/ann.yaml"]);
});

test.each(["WithdrawPolicies", "LeavePolicies"])(
  "an object with copied marks does not let an edit empty an instance unasked, under %s",
  async (stopMatchingBehavior) => {
    const { edit, files } = await withCopiedMarks(1, { stopMatchingBehavior });
    expect(await edit("# cut short")).toEqual([{ cause: "emptied", deletions: 1 }]);
    expect(files()).toContain("a/shop/configmap/ann.yaml");
  },
);
