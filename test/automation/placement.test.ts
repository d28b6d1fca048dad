import { expect, test } from "vitest";
import { evaluate } from "../../shared/engine/evaluate/index.ts";
import { ClusterError } from "../../shared/model/cluster.ts";
import { HOUR, MINUTE } from "../support/engine.ts";
import { cluster, directory, event } from "../support/objects.ts";
import { automation, configMap, running, until, x } from "./support.ts";

const start = (subject: string, value = "one") => event("shop", subject, { data: { value } });
const end = (subject: string) => event("shop", subject, { type: "delete" });
const picking = (spec = {}) => automation({ clusters: { matchLabels: { env: "test" }, pick: "one" }, ...spec });
const holding = (name: string, capacity: number | string) =>
  directory(name, { env: "test", "fairlead.dev/capacity": String(capacity) });
const countsOf = (placed: string[]) =>
  ["a", "b"].map((name) => placed.filter((each) => each.startsWith(`${name}/`)).length);

test.each([
  ["by their share of the capacity", [holding("a", 2), holding("b", 10)], [1, 5]],
  ["by their number, without the label", [directory("a"), directory("b")], [3, 3]],
  ["and never to one whose capacity is unreadable", [holding("a", "lots"), holding("b", 10)], [0, 6]],
])("instances that come all at once go to the least full cluster, %s", async (_, clusters, counts) => {
  const { ingest, messages, worker, drain, placed } = await running([picking(), ...clusters]);
  await ingest([..."uvwxyz"].map((subject) => start(subject)));
  await Promise.all(messages.events.splice(0).map((message) => evaluate(worker(), message)));
  await drain();
  expect(countsOf(placed())).toEqual(counts);
});

test("an instance waits while all are full, says so, and gets a seat once the grace of another has passed", async () => {
  const { handle, pass, placed, instance } = await running([
    picking({ until: until({ grace: "1h" }) }),
    holding("a", 1),
  ]);
  await handle(start("x"));
  await handle(start("y"), end("x"));
  await pass(59 * MINUTE);
  expect(await instance("y")).toMatchObject({
    status: "waiting",
    reason: { message: "no cluster has room: default/a is full (fairlead.dev/capacity: 1)" },
  });
  expect(placed()).toEqual(["a/x"]);
  for (let minutes = 0; minutes < 3; minutes++) await pass(MINUTE);
  expect(placed()).toEqual(["a/y"]);
});

test("a paused cluster is not picked, and an instance stays where it is when an emptier one comes", async () => {
  const { handle, api, publish, placed, pass } = await running([picking(), directory("a"), directory("b")]);
  await api.pause({ cluster: "a" });
  await handle(start("x"), start("y"));
  await api.resume({ cluster: "a" });
  await publish([picking({ apply: [configMap(x("key"), { edited: "yes" })] }), directory("a"), directory("b")]);
  await handle(start("x", "two"));
  await pass(HOUR);
  expect(placed()).toEqual(["b/x", "b/y"]);
});

test("an instance whose cluster is unselected stays and is updated until approve moves it; the old objects go after the grace", async () => {
  const rule = picking({
    until: until({ grace: "1h" }),
    generate: { db: {} },
    apply: [configMap(x("key"), { value: x("event.data.value"), db: x("generated.db") })],
  });
  const { handle, publish, api, drain, pass, placed, data, instance } = await running([rule, directory("a")]);
  await handle(start("x"));
  await publish([rule, directory("a", { env: "retired" }), directory("b")]);
  await handle(start("x", "two"));
  await pass(2 * HOUR);
  const stayed = data("x", "a");
  expect([placed(), stayed.value]).toEqual([["a/x"], "two"]);
  expect((await api.status()).rules[0].troubles).toMatchObject([
    { subject: "x", reason: { message: expect.stringContaining("fairlead approve --rule Automation/default/shop") } },
  ]);

  expect(await api.approve({ rule: "shop" })).toMatchObject({
    result: "done",
    message: expect.stringContaining('"x"'),
  });
  await drain();
  await pass(59 * MINUTE);
  expect([data("x", "a"), data("x", "b")]).toEqual([stayed, stayed]);
  await pass(HOUR);
  expect([placed(), (await instance("x")).status, (await api.approve({})).result]).toEqual([
    ["b/x"],
    "active",
    "nothing",
  ]);
});

test("the old objects stay for as long as the new ones are not ready", async () => {
  const rule = (isReady: boolean) =>
    picking({ apply: [{ object: configMap(x("key")), ready: x(`${isReady} || cluster.metadata.name == "a"`) }] });
  const moved = [directory("a", { env: "retired" }), directory("b")];
  const { handle, publish, api, pass, placed, instance } = await running([rule(false), directory("a")]);
  await handle(start("x"));
  await publish([rule(false), ...moved]);
  await api.approve({});
  await pass(HOUR);
  expect(placed()).toEqual(["a/x", "b/x"]);
  expect((await instance("x")).deliveries.flatMap(({ remarks }) => remarks ?? [])).toEqual([
    'not ready: ConfigMap/shop/x: its "ready" is false',
  ]);
  await publish([rule(true), ...moved]);
  await pass(MINUTE);
  expect(placed()).toEqual(["b/x"]);
});

test("an approval that is meant for an edit moves nothing, and one move's approval is not the next one's", async () => {
  const other = automation({}, "other");
  const [a, b] = ["a", "b"].map((name) => (env: string) => directory(name, { env }));
  const { handle, publish, api, pass, placed } = await running([picking(), other, a("test")]);
  await handle(start("x"), event("other", "x"));
  await publish([picking(), other, a("retired"), b("test")]);
  await publish([picking(), a("retired"), b("test")]);
  await api.approve({});
  await pass(MINUTE);
  expect(placed()).toEqual(["a/x"]);
  await api.approve({});
  await pass(MINUTE);
  await pass(MINUTE);
  await publish([picking(), a("test"), b("retired")]);
  await pass(HOUR);
  expect(placed()).toEqual(["b/x"]);
});

test("a cluster that is down is not picked, and keeps the instances that it has", async () => {
  const down = new Set<string>();
  const connect = ({ path }) => ({
    api: {
      async probe() {
        if (down.has(path.split("/").at(-1))) throw new ClusterError("Unreachable", "it is down");
        return "v1.34.0";
      },
      identify: async () => undefined,
      kinds: async () => ({ kinds: [], silent: [] }),
    },
    destination: { converge: async () => [{ status: "done", inventory: [], changes: [] }] },
  });
  const clusters = ["a", "b"].map((name) => cluster(name, { kubeconfig: { path: name } }));
  const { handle, pass, instance } = await running([picking({ drift: "ignore" }), ...clusters], { connect });
  const clustersOf = async (subject: string) => (await instance(subject)).deliveries.map((each) => each.cluster);
  await handle(start("x"), start("y"));
  down.add("a");
  await pass(HOUR);
  await handle(start("x", "two"), start("z"));
  expect(await Promise.all(["x", "y", "z"].map(clustersOf))).toEqual([["default/a"], ["default/b"], ["default/b"]]);
});

test("an approval of one instance moves no other, and holds only for the request that was shown", async () => {
  const retired = directory("a", { env: "retired" });
  const { handle, publish, api, pass, placed, instance } = await running([picking(), directory("a")]);
  await handle(start("x"), start("y"));
  await publish([picking(), retired, directory("b")]);
  const { rule, id, request } = await instance("x");
  await publish([picking(), retired, directory("c")]);
  await expect(api.approve({ rule, instance: id, revision: request })).rejects.toThrow("look at it again");
  await expect(api.approve({ instance: id })).rejects.toThrow("name the rule");
  await api.approve({ rule, instance: id, revision: (await instance("x")).request });
  for (let minutes = 0; minutes < 3; minutes++) await pass(MINUTE);
  expect(placed()).toEqual(["a/y", "c/x"]);
  expect([(await instance("x")).request, (await api.approve({ rule, instance: id })).result]).toEqual([
    undefined,
    "nothing",
  ]);
});

test("a running rule that begins to pick moves nothing unasked, and then keeps to the capacities", async () => {
  const clusters = [holding("a", 1), holding("b", 1)];
  const { handle, publish, api, pass, placed, instance } = await running([automation(), ...clusters]);
  await handle(start("x"), start("y"));
  await publish([picking(), ...clusters]);
  await pass(HOUR);
  expect([countsOf(placed()), (await instance("x")).reason.code]).toEqual([[2, 2], "AwaitsApproval"]);
  await api.approve({});
  for (let minutes = 0; minutes < 6; minutes++) await pass(MINUTE);
  expect(countsOf(placed())).toEqual([1, 1]);
});

test("nothing is to be approved while no cluster is selected, and an approval lapses when others are", async () => {
  const rule = (env: string) => automation({ clusters: { matchLabels: { env }, pick: "one" } });
  const clusters = [
    directory("a"),
    directory("b", { env: "full", "fairlead.dev/capacity": "0" }),
    directory("c", { env: "prod" }),
  ];
  const { handle, publish, api, pass, placed, instance } = await running([rule("test"), ...clusters]);
  await handle(start("x"));
  await publish([rule("tset"), ...clusters]);
  expect([(await instance("x")).reason.code, (await api.approve({})).result]).toEqual(["NoCluster", "nothing"]);
  await publish([rule("full"), ...clusters]);
  await api.approve({});
  await pass(MINUTE);
  expect((await instance("x")).reason.code).toBe("NoRoom");
  await publish([rule("prod"), ...clusters]);
  await pass(MINUTE);
  expect([placed(), (await instance("x")).reason.code]).toEqual([["a/x"], "AwaitsApproval"]);
});
