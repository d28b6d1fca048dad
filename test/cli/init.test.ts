import { existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter } from "node:path";
import fc from "fast-check";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { stringify } from "yaml";
import { clusterName } from "../../cli/init/names.ts";
import { writeStarter } from "../../cli/init/write.ts";
import { runRuleTests } from "../../cli/rule-tests/run.ts";
import { DEFAULT_LIMITS } from "../../shared/model/limits.ts";
import { compileFiles } from "../../shared/system/files.ts";
import { CLI, fairlead, startFairlead } from "../support/fairlead.ts";
import { testFolder } from "../support/scenario.ts";
import { clustersAvailable, startClusters } from "../testbed/clusters.ts";

const ARN = "arn:aws:eks:eu-west-1:123456789012:cluster/Shop_1";

const kubeconfig = (names: string[], more: object = {}) =>
  stringify(
    {
      apiVersion: "v1",
      kind: "Config",
      "current-context": names[0],
      contexts: names.map((name) => ({ name, context: { cluster: "c", user: "u" } })),
      clusters: [{ name: "c", cluster: { server: "https://127.0.0.1:1" } }],
      users: [{ name: "u", user: { token: "planted-token" } }],
      ...more,
    },
    { compat: "yaml-1.1" },
  );

afterEach(() => void vi.unstubAllEnvs());

test.skipIf(!clustersAvailable)("the commands that init prints bring a ConfigMap and take it away", async () => {
  const bed = await startClusters(["edge"]);
  onTestFinished(bed.stop);
  const { edge } = bed.clusters;
  const folder = testFolder();
  const config = JSON.parse(readFileSync(edge.kubeconfig, "utf8"));
  config.clusters.push({ name: "down", cluster: { server: "https://127.0.0.1:1" } });
  config.contexts = [
    { name: "production", context: { cluster: "down", user: "admin" } },
    { name: ARN, context: { cluster: "edge", user: "admin", namespace: "team" } },
  ];
  folder.write(
    "home/.kube/config",
    `\ufeff${stringify({ ...config, "current-context": ARN })}`.replaceAll("\n", "\r\n"),
  );
  const cwd = folder.path;
  const made = await fairlead(["init", "--out", "Ada's rules"], {
    cwd,
    env: { HOME: folder.at("home"), KUBECONFIG: "" },
  });
  expect(made).toMatchObject({
    status: 0,
    stderr: "",
    stdout: expect.stringContaining("production: the rule leaves it alone"),
  });
  const written = folder.files("Ada's rules").map((name) => readFileSync(folder.at("Ada's rules", name), "utf8"));
  expect(written).toHaveLength(3);
  expect(written.join()).toContain("kind: Automation");
  for (const text of [edge.token, edge.url, "certificate"]) expect(written.join() + made.stdout).not.toContain(text);

  const [validate, ruleTest, run, hello, goodbye] = made.stdout.match(/(?<=^ +fairlead ).*/gm);
  const typed = (line: string) => ({ cwd, program: ["sh", "-c", `exec "$0" "${CLI}" ${line} "$@"`, process.execPath] });
  expect((await fairlead([], typed(validate))).stdout).toBe("Valid: 1 rule, 2 clusters, 0 warnings.\n");
  expect((await fairlead([], typed(ruleTest))).stdout).toContain("2 passed, 0 failed");
  // The helper's own first argument is "run", which the line has already.
  const system = await startFairlead([], {
    cwd,
    program: ["sh", "-c", `shift; ${typed(run).program[2]}`, process.execPath],
  });
  onTestFinished(() => system.stop().then(() => {}));
  const greeting = () => edge.get("v1", "ConfigMap", "team", "hello-world");
  expect((await fairlead(["--to", system.url], typed(hello))).status).toBe(0);
  expect((await greeting()).data).toEqual({ greeting: "Hello, world!" });
  expect((await fairlead(["--to", system.url], typed(goodbye))).status).toBe(0);
  expect(await greeting()).toBeUndefined();
});

test("odd contexts give valid clusters, and the rule's test passes for all of them", async () => {
  const folder = testFolder();
  const context = [
    ARN,
    ARN.replace("eu-west-1", "us-east-1"),
    "shop-1",
    "gke_acme_europe-west1_Büro",
    "本番",
    "no",
    "1e3",
  ];
  context.push("default/api-example:6443/kube:admin", "a: b # {{ c }}\nd", "x".repeat(200));
  const options = {
    kubeconfig: folder.write("config", kubeconfig([...context, "unasked"])),
    context,
    out: folder.at("rules"),
  };
  const { clusters } = await writeStarter(options);
  expect(clusters.map(({ name }) => name.replace(/-[0-9a-f]{8}$/, "-HASH"))).toEqual([
    ...["shop-1-HASH", "shop-1-HASH", "shop-1", "gke-acme-europe-west1-buro", "cluster-HASH", "no", "1e3"],
    ...["default-api-example-6443-kube-admin", "a-b-c-d", `${"x".repeat(54)}-HASH`],
  ]);
  const revision = await compileFiles([options.out], DEFAULT_LIMITS);
  expect(revision.problems).toEqual([]);
  expect([...revision.clusters.values()].map(({ access }) => access.context).sort()).toEqual(context.sort());
  const { tests } = await runRuleTests([options.out], { limits: DEFAULT_LIMITS, reveal: false });
  expect(tests.map(({ report }) => report)).toEqual([[], []]);
});

test("any contexts give distinct DNS labels", () => {
  const similar = fc.string({
    unit: fc.constantFrom("a", "A", "-", "_", "é", "b".repeat(27)),
    minLength: 1,
    maxLength: 5,
  });
  fc.assert(
    fc.property(fc.uniqueArray(fc.oneof(similar, fc.string({ unit: "binary", minLength: 1 }))), (contexts) => {
      const names = contexts.map((context) => clusterName(context, contexts));
      expect(new Set(names).size).toBe(contexts.length);
      for (const name of names) expect(name).toMatch(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/);
    }),
  );
});

test("KUBECONFIG is merged as kubectl does it, and a context that spans files is left out", async () => {
  const folder = testFolder();
  const other = { clusters: [{ name: "c", cluster: { server: "https://127.0.0.1:2" } }] };
  const paths = [
    folder.at("absent"),
    folder.write("empty", ""),
    folder.write("first", kubeconfig(["one"], { "current-context": "" })),
    folder.write("second", kubeconfig(["two", "one"])),
    folder.write("third", kubeconfig(["shadowed"], other)),
    folder.write("fourth", kubeconfig(["borrowing"], { users: [] })),
  ];
  vi.stubEnv("KUBECONFIG", paths.join(delimiter));
  expect(await writeStarter({ out: folder.at("rules") })).toMatchObject({
    clusters: [
      { name: "one", kubeconfig: paths[2], selected: false },
      { name: "two", kubeconfig: paths[3], selected: true },
    ],
    skipped: [
      { context: "shadowed", reason: expect.stringContaining(`its cluster from another file, ${paths[2]}`) },
      { context: "borrowing", reason: expect.stringContaining("its user from another file") },
    ],
  });
});

test.each([
  { text: "contexts: [{ name: 2024 }]", says: "needs quotes to be text" },
  { text: "", says: "there is no context in" },
  { text: "users: [{ token: planted-token", says: "is not valid YAML (line 1)" },
  {
    text: kubeconfig(["a", "b"], { "current-context": "" }),
    says: "no current context: choose with --context from a, b",
  },
  {
    text: kubeconfig(["a"], { "current-context": "removed" }),
    says: 'no context "removed": choose with --context from a',
  },
  { text: kubeconfig(["staging"]), context: ["stagin"], says: /no context "stagin".*staging/ },
  {
    text: kubeconfig(["a"], { clusters: null }),
    says: 'the context "a" cannot be used: the kubeconfig has no cluster "c"',
  },
  { text: kubeconfig(["a"]), out: ".", says: "would be read as a rule file" },
])("nothing is written when: $says", async ({ text, context, out = "rules", says }) => {
  const folder = testFolder();
  const starting = writeStarter({ kubeconfig: folder.write("config.yaml", text), context, out: folder.at(out) });
  await expect(starting).rejects.toThrow(says);
  await expect(starting).rejects.not.toThrow("planted-token");
  expect(readdirSync(folder.path)).toEqual(["config.yaml"]);
});

test("a file that exists stops it before it writes any, and a missing kubeconfig is named", async () => {
  const folder = testFolder();
  const mine = folder.write("rules/hello.test.yaml", "mine");
  const options = { kubeconfig: folder.write("config", kubeconfig(["a"])), out: folder.at("rules") };
  await expect(writeStarter(options)).rejects.toThrow(`${mine} exists, and init overwrites nothing`);
  expect([readFileSync(mine, "utf8"), existsSync(folder.at("rules/clusters.yaml"))]).toEqual(["mine", false]);
  vi.stubEnv("KUBECONFIG", folder.at("absent"));
  await expect(writeStarter({ out: options.out })).rejects.toThrow(`there is no kubeconfig at ${folder.at("absent")}`);
});
