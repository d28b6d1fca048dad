// Edits, restarts, rewritten history and a lost store.
import { cpSync } from "node:fs";
import { afterAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { createGit } from "../../shared/adapters/git/index.ts";
import { evaluate } from "../../shared/engine/evaluate/index.ts";
import { DEFAULT_SETTINGS } from "../../shared/engine/settings.ts";
import { pollAtStart } from "../../shared/engine/sweep/restart.ts";
import { ArtifactError } from "../../shared/model/artifact.ts";
import { GIT_PUSHED } from "../../shared/model/webhooks.ts";
import { directory, event } from "../support/objects.ts";
import { startForge } from "../testbed/forge.ts";
import { startGit } from "../testbed/git.ts";
import { branchEngine, PREVIEW, previews, settings } from "./support.ts";

const server = await startGit();
afterAll(server.stop);
beforeEach(() => void Object.assign(server, { before: undefined }));

const SETTINGS = "configmap/settings";
let made = 0;
function shop(...branches: string[]) {
  const name = `shop-${made++}`;
  const repo = server.repository(name);
  for (const branch of ["main", ...branches]) repo.commit(branch, { "deploy/settings.yaml": settings(branch) });
  return { ...repo, name };
}

test("what was pushed while no process ran is found at the start", async () => {
  const repo = shop();
  const engine = await branchEngine([previews(repo.url)]);
  repo.commit("testing_a", {});
  await pollAtStart(engine.ctx);
  await engine.pass(2000);
  expect(engine.slugs()).toEqual(["previews-testing-a"]);
});

test("a hint's outcome is open until its poll has ended, and shows a poll that fails", async () => {
  const repo = shop("testing_a");
  const engine = await branchEngine([previews(repo.url)]);
  const hint = event(`//git.example/${repo.name}`, "testing_a", {
    type: GIT_PUSHED,
    data: { ref: "refs/heads/testing_a" },
  });
  await engine.ingest([hint]);
  await evaluate(engine.ctx, engine.messages.events.pop());
  expect((await engine.api.explain({ event: hint.id })).rendering).toBe(true);
  server.before = () => 503;
  await engine.pass(2000);
  expect(await engine.api.explain({ event: hint.id })).toMatchObject({
    rendering: false,
    instances: [{ subject: repo.url, status: "waiting" }, { subject: "testing_a" }],
  });
});

test.each([
  ["the pattern", { refPattern: "other" }, undefined],
  ["the pattern during an outage", { refPattern: "other" }, 503],
  ["the namespace's name", { namespace: { name: "{{ .Ref }}" } }, undefined],
  ["the ttl", { ttl: "1s" }, undefined],
])("an edit of %s that would delete too much waits for approval", async (_, edit, outage) => {
  const repo = shop("testing_a");
  const engine = await branchEngine([previews(repo.url)], { settings: { ...DEFAULT_SETTINGS, maxDeletions: 1 } });
  server.before = () => outage;
  await engine.edit([previews(repo.url, edit)]);
  server.before = undefined;
  await engine.poll();
  expect(engine.slugs()).toEqual(["previews-testing-a"]);
  await engine.api.approve({});
  await engine.poll();
  await engine.poll();
  expect(engine.slugs()).not.toContain("previews-testing-a");
});

test("a repository that moves, and a lower cap, keep the environments", async () => {
  const [old, moved] = [shop("testing_a", "testing_b"), shop("testing_a", "testing_b")];
  moved.commit("testing_a", { "deploy/settings.yaml": settings("moved") });
  const engine = await branchEngine([previews(old.url)]);
  const before = engine.files();
  await engine.edit([previews(moved.url, { maxEnvironments: 1 })]);
  expect([engine.files(), engine.object("previews-testing-a", SETTINGS).data.value]).toEqual([before, "moved"]);
});

test("a commit that cannot be fetched changes nothing, and a force-push is followed", async () => {
  const repo = shop("testing_a");
  const engine = await branchEngine([previews(repo.url)]);
  const value = () => engine.object("previews-testing-a", SETTINGS).data.value;
  repo.commit("testing_a", { "deploy/settings.yaml": settings("lost") });
  server.before = (line) => void (line.startsWith("POST") && repo.git("branch", "-f", "testing_a", "main"));
  await engine.poll();
  expect([value(), (await engine.instance("testing_a")).deliveries[0].status]).toEqual(["testing_a", "waiting"]);
  await engine.poll();
  expect(value()).toBe("main");
});

test("a commit that is slow to fetch holds up no poll", async () => {
  const repo = shop("testing_slow");
  let release: () => void;
  const released = new Promise<undefined>((resolve) => {
    release = () => resolve(undefined);
  });
  server.before = (line) => (line.startsWith("POST") ? released : undefined);
  const engine = await branchEngine([previews(repo.url, { config: {} })]);
  expect((await engine.instance("testing_slow")).reason.message).toContain("is still being fetched");
  release();
  await expect.poll(() => engine.pass(10_000).then(engine.slugs)).toEqual(["previews-testing-slow"]);
});

test("a commit that is too large is not fetched again at each poll", async () => {
  let fetches = 0;
  const real = createGit();
  const tree = async () => {
    fetches++;
    throw new ArtifactError("Invalid", "it is larger than 100 MiB");
  };
  const git = (signal: AbortSignal) => ({ ...real(signal), tree });
  const engine = await branchEngine([previews(shop("testing_a").url, { config: {} })], { git });
  await engine.poll();
  expect([fetches, (await engine.instance("testing_a")).reason.message]).toEqual([
    1,
    "refs/heads/testing_a: it is larger than 100 MiB",
  ]);
});

test("after the loss of the store, a held environment stays, and only that of a closed request goes", async () => {
  const repo = shop();
  const forge = await startForge("github", repo.name);
  onTestFinished(forge.stop);
  const [held, closed] = [1, 2].map(() => forge.add({ commit: repo.tip("main") }));
  const spec = { refPattern: undefined, pullRequests: { holdLabel: "hold", excludeLabels: ["over"] } };
  const documents = [
    previews(repo.url, spec, { host: "github", api: forge.api, secretRef: { name: "git" } }),
    { apiVersion: "v1", kind: "Secret", metadata: { name: "git" }, stringData: { token: forge.token } },
  ];
  const lost = await branchEngine(documents);
  Object.assign(held, { labels: ["hold"], commit: repo.commit("next", { "deploy/settings.yaml": settings("next") }) });
  closed.labels = ["over"];

  const engine = await branchEngine(documents);
  cpSync(lost.folder.at("out"), engine.folder.at("out"), { recursive: true });
  await engine.api.reclaim({});
  await engine.poll();
  await engine.poll();
  const value = () => engine.object("previews-pr-1", SETTINGS).data.value;
  expect([engine.slugs(), value()]).toEqual([["previews-pr-1"], "main"]);
  held.labels = [];
  await engine.poll();
  expect(value()).toBe("next");
});

test.each(["", ", also after a webhook"])(
  "environments whose only cluster has left go to one that is selected later%s",
  async (webhook) => {
    const name = `moving-${made++}`;
    const repo = server.repository(name);
    repo.commit("testing_a", { "deploy/settings.yaml": settings("one") });
    const engine = await branchEngine([previews(repo.url)]);
    await engine.publish([previews(repo.url)]);
    await engine.pass(2000);
    expect((await engine.instance("testing_a")).reason.code).toBe("ClusterGone");
    const push = { type: GIT_PUSHED, data: { ref: "refs/heads/testing_a" } };
    if (webhook) await engine.handle(event(`//git.example/${name}`, "testing_a", push));
    await engine.publish([previews(repo.url), directory("next", PREVIEW)]);
    await engine.pass(2000);
    const { status, deliveries } = await engine.instance("testing_a");
    expect([status, deliveries.map(({ cluster }) => cluster)]).toEqual([
      "active",
      expect.arrayContaining(["default/next"]),
    ]);
  },
);
