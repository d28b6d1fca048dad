import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { deployRules } from "../serverless/support/deploy.ts";
import { lambdaAvailable } from "../serverless/support/instance.ts";
import { ROOT } from "../support/folders.ts";
import { addressOf, installDefinitions, managed, objectsIn } from "../support/management.ts";
import { cluster } from "../support/objects.ts";
import { buildersAvailable } from "../testbed/builders.ts";
import { clustersAvailable, startClusters, type TestBed, type TestCluster } from "../testbed/clusters.ts";
import { startGit, type TestGit } from "../testbed/git.ts";
import { freePort } from "../testbed/processes.ts";
import { registryAvailable, startRegistry, type TestRegistry } from "../testbed/registry.ts";
import { chart, manifestsOf } from "./argo.ts";
import {
  APPLICATIONS,
  ARGO,
  annotations,
  application,
  commitsOn,
  GIT_LOGIN,
  lastDiff,
  prepareHub,
  pushed,
  secret,
  toGit,
  updater,
} from "./support.ts";

const RARELY = { annotations: { "fairlead.dev/interval": "8760h" } };
const HOOK_SECRET = "hook-secret-of-the-registry";
const VALUES = "# production\r\nreplicas: 3\r\n\r\nimage:\r\n  tag: 1.9   # by CI\r\n";

describe.skipIf(!clustersAvailable || !registryAvailable)("image updates", () => {
  let bed: TestBed<"hub">;
  let hub: TestCluster;
  let registry: TestRegistry;
  let git: TestGit;
  beforeAll(async () => {
    [bed, registry, git] = await Promise.all([startClusters(["hub"]), startRegistry(), startGit(GIT_LOGIN)]);
    hub = bed.clusters.hub;
    await installDefinitions(hub, [
      APPLICATIONS,
      ...objectsIn(join(ROOT, "infra/chart/definitions/imageupdaters.argocd-image-updater.argoproj.io.yaml")),
    ]);
    await prepareHub(hub, registry);
  });
  afterAll(() => Promise.all([bed?.stop(), registry?.stop(), git?.stop()]));

  async function inOneProcess() {
    const { api, send } = await managed(hub, []);
    return { api, send, work: async () => {}, denied: () => [] };
  }

  async function asFunctions() {
    const spec = { kubeconfig: { secretsManager: "kubeconfigs/hub" }, management: true, catalog: true };
    const { stack, api, post, work, denied } = await deployRules([cluster("hub", spec, {})], { clusters: { hub } });
    async function send(event: object) {
      expect((await post(event)).status).toBe(202);
      await stack.drain();
    }
    return { api, send, work, denied };
  }

  test.for([
    { way: "in one process", name: "process", start: inOneProcess },
    { way: "through the packaged functions", name: "functions", start: asFunctions },
  ])(
    "a push changes one line in the repository of the values, $way",
    { timeout: 300_000 },
    async ({ name, start }, { skip }) => {
      if (start === asFunctions && !lambdaAvailable) skip();
      const image = `${registry.host}/${name}`;
      const [charts, values] = ["chart", "values"].map((part) => git.repository(`${name}-${part}`));
      charts.commit("main", { "web/values.yaml": VALUES, "prod/values.yaml": VALUES });
      values.commit("main", { "prod/values.yaml": VALUES, "test/values.yaml": VALUES });
      const sources = [
        { repoURL: charts.url, path: "web", helm: { valueFiles: ["$values/prod/values.yaml"] } },
        { repoURL: values.url, targetRevision: "HEAD", ref: "values" },
      ];
      const template = secret(
        name,
        { ...GIT_LOGIN, url: git.origin },
        { labels: { "argocd.argoproj.io/secret-type": "repo-creds" } },
      );
      const rule = updater(
        name,
        [{ alias: "web", imageName: `${image}:1.x` }],
        toGit("helmvalues:$values/prod/values.yaml", {}, "git"),
        {},
        RARELY,
      );
      for (const object of [template, rule, application(name, sources, ["Helm", "Directory"], [`${image}:1.9`])]) {
        await hub.apply(object as never);
        onTestFinished(() => hub.delete(...addressOf(object)));
      }
      await registry.push(name, "1.10");
      // Someone else is quicker than the first push.
      let pushes = 0;
      git.before = (line) => {
        if (line.startsWith("POST") && line.endsWith("receive-pack") && ++pushes === 1)
          values.commit("main", { "theirs.txt": "kept\n" });
        return undefined;
      };
      const { api, send, work, denied } = await start();
      // A turn of the scheduled functions takes seconds, so the first look comes before any.
      const eventually = <Value>(look: () => Value | Promise<Value>) => {
        let looks = 0;
        return expect.poll(async () => (looks++ === 0 ? look() : work().then(look)), { timeout: 120_000 });
      };

      await eventually(() => commitsOn(values)).toBe(3);
      expect(values.read("main", "prod/values.yaml")).toBe(VALUES.replace("1.9", '"1.10"'));
      expect(values.git("show", "--format=", "--numstat", "main")).toBe("1\t1\tprod/values.yaml\n");
      expect([pushes, values.read("main", "theirs.txt"), commitsOn(charts)]).toEqual([2, "kept\n", 1]);
      await eventually(async () => (await hub.get(...addressOf(rule))).status).toMatchObject({
        observedGeneration: 1,
        applicationsMatched: 1,
        imagesManaged: 1,
        recentUpdates: [{ alias: "web", image, newVersion: "1.10", applicationsUpdated: 1 }],
      });

      // A second cycle ends with a delivery that has found nothing to do.
      await send(pushed(registry.host, name, "1.10"));
      const deliveries = async () =>
        (await api.explain({ rule: `ImageUpdater/argocd/${name}` })).instances.flatMap((each) => each.deliveries);
      await eventually(deliveries).toMatchObject([{ status: "delivered", changes: [] }]);
      expect([pushes, commitsOn(values)]).toEqual([2, 3]);

      await registry.push(name, "1.11");
      await send(pushed(registry.host, name, "1.11"));
      await eventually(() => commitsOn(values)).toBe(4);
      expect(values.read("main", "prod/values.yaml")).toContain('"1.11"');
      expect(denied()).toEqual([]);
    },
  );

  test("Applications are patched, each bad one fails alone with its cause, and a start polls", async () => {
    const image = `${registry.host}/direct`;
    await registry.push("direct", "2.0");
    const repoURL = git.repository("direct").url;
    const asks = (more = {}) => ({
      annotations: annotations({ "image-list": `web=${image}`, "pull-secret": "pullsecret:argocd/pull", ...more }),
    });
    const app = (name: string, source: object, type: string, more = {}) =>
      application(`direct-${name}`, { repoURL, path: "web", ...source }, type, [`${image}:1.0`], asks(more));
    const rule = updater("direct", [], {}, { useAnnotations: true }, RARELY);
    const bad = app("bad", {}, "Helm", { "write-back-method": "git", "write-back-target": "kustomization:/../path" });
    const run = await managed(hub, [
      rule,
      bad,
      app("helm", { helm: { parameters: [{ name: "replicas", value: "2" }] } }, "Helm", {
        "web.helm.image-tag": "tag",
      }),
      app("object", { helm: { valuesObject: { image: { tag: "1.0" }, replicas: 2 } } }, "Helm"),
      app("kustomize", {}, "Kustomize"),
    ]);
    const sources = () =>
      Promise.all(
        ["helm", "object", "kustomize"].map(
          async (name) => (await hub.get(ARGO, "Application", "argocd", `direct-${name}`)).spec.source,
        ),
      );
    const wanted = (tag: string) =>
      [
        {
          helm: {
            parameters: [
              { name: "replicas", value: "2" },
              { name: "tag", value: tag, forceString: true },
            ],
          },
        },
        { helm: { valuesObject: { image: { tag }, replicas: 2 } } },
        { kustomize: { images: [`${image}:${tag}`] } },
      ].map((part) => ({ repoURL, path: "web", ...part }));
    await expect.poll(sources).toEqual(wanted("2.0"));

    const cause = "web: the target /../path is outside the repository";
    const conditions = async () =>
      Object.fromEntries(
        ((await hub.get(...addressOf(rule))).status?.conditions ?? []).map((each) => [each.type, each]),
      );
    const message = expect.stringMatching(new RegExp(`^argocd/direct-bad .*${cause}$`));
    await expect.poll(conditions).toMatchObject({
      Ready: { status: "False", message },
      Error: { status: "True", message },
      Reconciling: { status: "False" },
    });
    expect((await run.cli("explain", "--subject", "argocd/direct-bad")).stdout).toContain(cause);
    expect((await run.api.status()).rules).toMatchObject([{ instances: { waiting: 1 } }]);
    await hub.delete(...addressOf(bad));
    await expect.poll(conditions).toMatchObject({ Ready: { status: "True" }, Error: { status: "False" } });

    await run.stop();
    await registry.push("direct", "2.1");
    await run.start();
    await expect.poll(sources).toEqual(wanted("2.1"));
    expect(run.log()).not.toContain(registry.password);

    await run.apply({ ...app("", {}, "Helm"), metadata: { name: "unread", namespace: "argocd", ...asks() } });
    expect((await run.api.explain({ object: "Application/argocd/unread" })).matches).toContainEqual(
      expect.objectContaining({ reason: { code: "NotRead", message: expect.stringContaining("kind: ImageUpdater") } }),
    );
  });

  test.skipIf(!buildersAvailable)(
    "a push changes only the tag in what Helm renders, or names what is in the way",
    async () => {
      const image = `${registry.host}/layers`;
      await registry.push("layers", "1.1");
      const repo = git.repository("layers");
      const override = "web/.argocd-source-layers-direct.yaml";
      repo.commit("main", {
        ...chart("web", ["{{ .Values.image.repository }}:{{ .Values.image.tag }}"]),
        "web/values.yaml": `image: {repository: ${image}, tag: "1.0"}\n`,
        [override]: "helm: {parameters: [{name: settings.host, value: direct}]}\n",
      });
      const helm = { parameters: [{ name: "settings.host", value: "shop.example.test" }] };
      const [committed, direct] = ["layers-git", "layers-direct"].map((name) =>
        application(name, { repoURL: repo.url, path: "web", helm }, "Helm", [`${image}:1.0`]),
      );
      const images = [{ alias: "web", imageName: image }];
      const applicationRefs = [
        { namePattern: "layers-git", images, ...toGit() },
        { namePattern: "layers-direct", images },
      ];
      const rule = updater("layers", [], { applicationRefs }, {}, RARELY);
      const rendered = async (app) => {
        const paths = repo.git("ls-tree", "-r", "--name-only", "main").trim().split("\n");
        const files = Object.fromEntries(paths.map((path) => [path, repo.read("main", path)]));
        const [{ metadata, spec }] = manifestsOf(await hub.get(...addressOf(app)), { [repo.url]: files });
        return [metadata.annotations.settings, spec.containers[0].image];
      };
      const labels = { "argocd.argoproj.io/secret-type": "repository" };
      const run = await managed(hub, [
        secret("layers", { ...GIT_LOGIN, url: repo.url }, { labels }),
        rule,
        committed,
        direct,
      ]);
      const ready = async () =>
        (await hub.get(...addressOf(rule))).status?.conditions.find(({ type }) => type === "Ready");

      await expect.poll(() => commitsOn(repo)).toBe(2);
      expect(await rendered(committed)).toEqual(['{"host":"shop.example.test"}', `${image}:1.1`]);
      const message = expect.stringContaining(`helm.parameters of /${override} replaces that of the Application`);
      await expect.poll(ready).toMatchObject({ status: "False", message });
      expect((await hub.get(...addressOf(direct))).spec).toEqual(direct.spec);

      repo.commit("main", { [override]: null });
      await run.send(pushed(registry.host, "layers", "1.1"));
      await expect.poll(ready).toMatchObject({ status: "True" });
      expect(await rendered(direct)).toEqual(['{"host":"shop.example.test"}', `${image}:1.1`]);
    },
  );

  test("the registry's own notification brings two ImageUpdaters into one commit", async () => {
    const port = await freePort();
    const loud = await startRegistry({
      url: `http://127.0.0.1:${port}/webhooks/distribution`,
      headers: { Authorization: [HOOK_SECRET] },
    });
    onTestFinished(() => loud.stop());
    const image = `${loud.host}/shared`;
    const repo = git.repository("shared");
    repo.commit("main", { "east/values.yaml": "image: {tag: v1}\n", "west/values.yaml": "image: {tag: v1}\n" });
    const settings = { ...toGit("helmvalues"), commonUpdateSettings: { pullSecret: "secret:argocd/loud#login" } };
    const rules = ["east", "west"].map((name) =>
      updater(name, [{ alias: "web", imageName: image }], settings, {}, RARELY),
    );
    const apps = ["east", "west"].map((name) =>
      application(name, { repoURL: repo.url, path: name }, "Helm", [`${image}:v1`]),
    );
    await loud.push("shared", "v1");
    const flags = ["--listen", `127.0.0.1:${port}`, "--webhook-secret", `distribution=${HOOK_SECRET}`];
    const run = await managed(
      hub,
      [secret("loud", { login: `${loud.username}:${loud.password}` }), ...rules, ...apps],
      flags,
      hub.kubeconfig,
      [process.execPath, "--import", "tsx", join(ROOT, "test/images/meeting.ts")],
    );
    // The registry repeats its word of the first push until it is heard.
    await expect.poll(async () => (await run.api.explain({ subject: "shared" })).events.length).toBe(1);
    for (const rule of rules)
      await expect.poll(async () => (await hub.get(...addressOf(rule))).status?.lastCheckedAt).toBeDefined();

    await loud.push("shared", "v2");
    await expect.poll(() => lastDiff(repo).filter((line) => line.includes("v2"))).toHaveLength(2);
    expect(commitsOn(repo)).toBe(2);
  });
});
