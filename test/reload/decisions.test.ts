import { expect, test } from "vitest";
import { progressOf } from "../../shared/content/rollout.ts";
import { subscriptionsOf } from "../../shared/engine/catalog/roles.ts";
import { resourceEvent } from "../../shared/model/event.ts";
import { errorsOf } from "../../shared/model/problem.ts";
import { reloaderHash } from "../../shared/rules/reload/content.ts";
import { compileWindow, windowAt } from "../../shared/rules/reload/windows.ts";
import { compiled, HUB, planned } from "../rules/support.ts";
import { directory, rule } from "../support/objects.ts";
import { AUTO, podUsing, reload, secretIn, workload } from "../support/reload.ts";

const R = "reloader.stakater.com";
const EDGE = directory("edge");
const configMap = (data: object, more = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "db", namespace: "shop" },
  data,
  ...more,
});

function planChanges(objects: object[], spec: object = {}) {
  const events = objects.map((object, index) =>
    resourceEvent(JSON.parse(JSON.stringify(object)), { id: `${index}`, source: "test" }),
  );
  return planned([EDGE, reload("all", spec)], events);
}
const rotation = (annotations = {}) => ["one", "two"].map((value) => secretIn("shop", "db", value, { annotations }));

test.each([
  { when: "auto is true", own: AUTO, restarts: true },
  { when: "auto is T", own: { [`${R}/auto`]: "T" }, restarts: true },
  { when: "auto is yes", own: { [`${R}/auto`]: "yes" }, says: 'is "yes"' },
  { when: "nothing asks", says: "no annotation" },
  { when: "it is not used", own: AUTO, uses: [], says: "no workload uses it" },
  { when: "typed auto is for Secrets", own: { [`secret.${R}/auto`]: "true", [`${R}/auto`]: "false" }, restarts: true },
  { when: "typed auto is for ConfigMaps", own: { [`configmap.${R}/auto`]: "true" }, says: "no annotation" },
  { when: "the pod template asks", pods: AUTO, restarts: true },
  { when: "the workload overrules its template", own: { [`${R}/search`]: "no" }, pods: AUTO, says: "do not count" },
  { when: "it is named and not used", own: { [`secret.${R}/reload`]: "x, d." }, uses: [], restarts: true },
  {
    when: "it is named, with auto false",
    own: { [`secret.${R}/reload`]: "db", [`${R}/auto`]: "false" },
    restarts: true,
  },
  { when: "a pattern has a comma", own: { [`secret.${R}/reload`]: "[a-z]{1,3}" }, restarts: true },
  { when: "only half an alternative matches", own: { [`secret.${R}/reload`]: "d|b" }, says: "no annotation" },
  { when: "a pattern is broken", own: { [`secret.${R}/reload`]: "[" }, says: "not a regular expression" },
  { when: "a broken pattern has a good neighbour", own: { [`secret.${R}/reload`]: "[,db" }, restarts: true },
  {
    when: "it is excluded and named",
    own: { [`secret.${R}/reload`]: "db", [`secrets.exclude.${R}/reload`]: "a, db" },
    says: "exclude",
  },
  { when: "search meets match", own: { [`${R}/search`]: "true" }, source: { [`${R}/match`]: "true" }, restarts: true },
  { when: "search meets no match", own: { [`${R}/search`]: "true" }, says: "lacks" },
  {
    when: "the source is ignored",
    own: { [`secret.${R}/reload`]: "db" },
    source: { [`${R}/ignore`]: "true" },
    says: "ignore",
  },
  { when: "the rule reloads all", spec: { autoReloadAll: true }, restarts: true },
  { when: "it opts out of all", spec: { autoReloadAll: true }, own: { [`${R}/auto`]: "false" }, says: 'is "false"' },
  {
    when: "a key is renamed",
    spec: { annotations: { auto: "corp.example/go" } },
    own: { "corp.example/go": "1" },
    restarts: true,
  },
  {
    when: "a renamed key has its old name",
    spec: { annotations: { auto: "corp.example/go" } },
    own: AUTO,
    says: "corp.example/go",
  },
  { when: "the namespace is ignored", spec: { ignoreNamespaces: ["shop"] }, own: AUTO, says: "ignoreNamespaces" },
  {
    when: "another namespace is named",
    spec: { namespaces: ["blog"] },
    own: AUTO,
    says: "not one of the rule's namespaces",
  },
  { when: "only ConfigMaps count", spec: { sources: ["ConfigMap"] }, own: AUTO, says: "not v1 Secret" },
  {
    when: "a window is far off",
    spec: { windows: [{ schedule: "0 0 1 1 *", duration: "1m" }] },
    own: AUTO,
    restarts: true,
  },
  { when: "the rule only notifies", spec: { notifyOnly: true }, own: AUTO, says: "needs a restart" },
])(
  "a Secret changes and $when",
  async ({ own = {}, pods, uses = ["db"], source, spec, restarts = false, says = "is to restart" }) => {
    const web = workload("shop", "web", uses, own);
    web.spec.template.metadata.annotations = pods;
    const plan = await planChanges([web, ...rotation(source)], spec);
    expect([plan.said, plan.objects.map(({ kind }) => kind)]).toEqual(["", restarts ? ["Deployment"] : []]);
    expect([...plan.decisions, ...plan.misses].map(({ reason }) => reason).join("\n")).toContain(says);
  },
);

const mount = (name: string) => ({ volumeMounts: [{ name, mountPath: "/v" }] });
const variable = { env: [{ name: "P", valueFrom: { secretKeyRef: { name: "db", key: "password" } } }] };
const volumes = [
  { name: "unmounted", secret: { secretName: "db" } },
  { name: "plain", secret: { secretName: "db" } },
  { name: "projected", projected: { sources: [{ secret: { name: "db" } }] } },
];
const using = (containers: object[], more = {}) => {
  const pod = { volumes, containers: containers.map((each, index) => ({ name: `c${index}`, ...each })), ...more };
  return workload("shop", "web", [], AUTO, { template: podUsing("web", [], pod) });
};

test.each([
  { how: "a second volume of it", web: using([{}, mount("plain")]), marked: [1] },
  { how: "a projected volume before a variable", web: using([variable, mount("projected")]), marked: [1] },
  { how: "one key as a variable", web: using([{}, variable]), marked: [1] },
  { how: "an init container", web: using([{}, variable], { initContainers: [mount("plain")] }), marked: [0] },
  { how: "volumes that nothing mounts", web: using([{}], { imagePullSecrets: [{ name: "db" }] }), marked: [] },
])("which container is marked for $how", async ({ web, marked }) => {
  const containers = (await planChanges([web, ...rotation()])).objects[0]?.spec.template.spec.containers ?? [];
  expect(containers.flatMap(({ env }, index) => (env?.at(-1).name === "STAKATER_DB_SECRET" ? [index] : []))).toEqual(
    marked,
  );
});

test.each([
  { trackKeys: true, changed: "other", restarts: 0 },
  { trackKeys: true, changed: "password", restarts: 1 },
  { trackKeys: false, changed: "other", restarts: 1 },
])(
  "with trackKeys $trackKeys a change to the key $changed gives $restarts restarts",
  async ({ trackKeys, changed, restarts }) => {
    const data = { password: "one", other: "one" };
    const versions = [data, { ...data, [changed]: "two" }].map((each) => secretIn("shop", "db", each));
    expect((await planChanges([using([variable]), ...versions], { trackKeys })).objects).toHaveLength(restarts);
  },
);

test("a ConfigMap's binary data counts, and the annotation marker is Reloader's without its clock", async () => {
  const web = using([{ envFrom: [{ configMapRef: { name: "db" } }] }]);
  const versions = ["AA==", "AQ=="].map((blob) => configMap({ a: "1" }, { binaryData: { blob } }));
  const [{ spec }] = (await planChanges([web, ...versions], { strategy: "annotations" })).objects;
  expect(spec.template.spec).toEqual(web.spec.template.spec);
  expect(JSON.parse(spec.template.metadata.annotations[`${R}/last-reloaded-from`])).toEqual({
    type: "CONFIGMAP",
    name: "db",
    namespace: "shop",
    hash: expect.stringMatching(/^[0-9a-f]{32}$/),
    containerRefs: ["c0"],
    restart: 1,
  });
});

test("a ledger that somebody has mangled does not stop a restart", async () => {
  for (const text of ["", "{", "null", '{"v":1,"sources":3}']) {
    const web = workload("shop", "web", ["db"], { ...AUTO, "fairlead.dev/reloaded": text });
    expect((await planChanges([web, ...rotation()])).objects).toHaveLength(1);
  }
});

test.each([
  [{ a: "1", b: "2" }, "f83e99e324ba68ccc373a58ef1eb42f8ab88646a"],
  [{ a: "1", "a-b": "2" }, "c84ab684ba8b31449f333adb8a148da918699967"],
  [{}, "da39a3ee5e6b4b0d3255bfef95601890afd80709"],
])("Reloader's hash of %j is recognised", (data, hash) => {
  expect([reloaderHash(configMap(data)), reloaderHash(secretIn("shop", "db", data))]).toEqual([hash, hash]);
});

test.each([
  { at: "2026-03-28T00:59:59Z", want: { opensAt: "2026-03-28T01:00:00Z" } },
  { at: "2026-03-28T01:00:00Z", want: { closesAt: "2026-03-28T03:00:00Z" } },
  { at: "2026-03-28T02:59:59.999Z", want: { closesAt: "2026-03-28T03:00:00Z" } },
  // The clocks go forward in between.
  { at: "2026-03-28T03:00:00Z", want: { opensAt: "2026-04-04T00:00:00Z" } },
])("two hours from 02:00 on Saturdays in Berlin, at $at", async ({ at, want }) => {
  const window = await compileWindow({ schedule: "0 2 * * SAT", duration: "2h", timeZone: "Europe/Berlin" });
  const [[field, time]] = Object.entries(want);
  expect(windowAt([window], Date.parse(at))).toEqual({ [field]: Date.parse(time) });
});

test.each([
  ["StatefulSet", { replicas: 3 }, { updatedReplicas: 2, readyReplicas: 3 }, "rolling"],
  [
    "StatefulSet",
    { replicas: 3, updateStrategy: { rollingUpdate: { partition: 1 } } },
    { updatedReplicas: 2, readyReplicas: 3 },
    "done",
  ],
  ["StatefulSet", { replicas: 3, updateStrategy: { type: "OnDelete" } }, {}, "done"],
  ["DaemonSet", {}, { desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1 }, "rolling"],
  ["Deployment", { replicas: 1 }, { replicas: 2, updatedReplicas: 1, availableReplicas: 1 }, "rolling"],
  ["Deployment", { replicas: 1, paused: true }, {}, "done"],
  ["Deployment", {}, { conditions: [{ type: "Progressing", reason: "ProgressDeadlineExceeded" }] }, "failed"],
  ["Job", {}, { conditions: [{ type: "Failed", status: "True" }] }, "failed"],
])("a %s with %j and %j is %s", (kind, spec, status, phase) => {
  expect(progressOf({ kind, spec, status }).phase).toBe(phase);
});

const during = (window: object) => ({ windows: [{ schedule: "0 2 * * *", duration: "1h", ...window }] });

test.each([
  [during({ schedule: "at night" }), "not a cron schedule"],
  [during({ schedule: "2030-01-01T02:00:00" }), "not a cron schedule"],
  [during({ schedule: "0 0 30 2 *" }), "names no day that exists"],
  [during({ timeZone: "Berlin" }), "not a time zone"],
  [during({ duration: "0s" }), "at least 1s"],
  [{ debounce: "2" }, "must be a duration"],
  [{ maxConcurrentClusters: 0 }, "at least 1"],
  [{ workloads: ["Deployments"] }, 'did you mean "Deployment"'],
  [{ annotations: { auto: "not a key" } }, "annotation's key"],
  [{ alert: { url: "x", secretRef: { name: "a" } } }, "unknown field spec.alert.url"],
])("%j is refused", async (spec, message) => {
  const { problems } = await compiled([EDGE, reload("all", spec)]);
  expect(errorsOf(problems)).toMatchObject([{ message: expect.stringContaining(message) }]);
});

test("reloader: true watches where the trigger delivers, and is left to Sveltos when that delivers", async () => {
  const spec = { reloader: true, destinationClusterSelector: { matchLabels: { env: "far" } } };
  const documents = [EDGE, HUB, directory("far", { env: "far" }), ...rule("apps", spec)];
  const { rules, problems } = await compiled(documents);
  expect(problems).toEqual([]);
  expect(subscriptionsOf(rules.get("EventTrigger/apps:reloader"))[0].clusters).toEqual(["default/far"]);
  expect([...(await compiled(documents, "sveltos")).rules.keys()]).toEqual(["EventTrigger/apps"]);
});
