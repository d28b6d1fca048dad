// With `commitStatus`, a poll decides no unchanged environment, and still mends each status that has become untrue.

import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { ENVIRONMENT } from "../../shared/rules/branch-environment/state.ts";
import { HOUR } from "../support/engine.ts";
import { cluster, template } from "../support/objects.ts";
import { workOf } from "../support/work.ts";
import { startForge } from "../testbed/forge.ts";
import { startGit } from "../testbed/git.ts";
import { branchEngine, PREVIEW, previews, settings } from "./support.ts";

const server = await startGit();
afterAll(server.stop);

const SOUND = template("shown", "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: shown }\n");
const BROKEN = template("shown", '{{ fail "it is broken" }}');
const DOWN = cluster("down", { kubeconfig: { path: "/absent" } }, PREVIEW);

let made = 0;
/** So many pull requests, whose pushes are too old for their environments to watch their deliveries. */
async function requests(count: number, documents: unknown[] = [SOUND], spec: object = {}) {
  const path = `team/shop-${made++}`;
  const repo = server.repository(path);
  const commit = repo.commit("main", { "deploy/settings.yaml": settings("main") });
  const forge = await startForge("github", path);
  onTestFinished(forge.stop);
  for (let index = 0; index < count; index++) forge.add({ commit });
  const rules = (more: object) => [
    previews(
      repo.url,
      {
        refPattern: undefined,
        pullRequests: {},
        commitStatus: {},
        maxEnvironments: count,
        policyRefs: [{ kind: "ConfigMap", name: "shown" }],
        ...more,
      },
      { host: "github", api: forge.api, secretRef: { name: "git" } },
    ),
    { apiVersion: "v1", kind: "Secret", metadata: { name: "git" }, stringData: { token: forge.token } },
  ];
  const engine = await branchEngine([...rules(spec), ...documents]);
  async function poll() {
    await engine.poll();
    // A group takes one turn a second, and a commit is looked at once more after ten.
    for (const ms of [2000, 2000, 20_000]) await engine.pass(ms);
  }
  await poll();
  await engine.pass(HOUR);
  await poll();
  return {
    ...engine,
    repo,
    forge,
    poll,
    edit: (next: unknown[], more = spec) => engine.edit([...rules(more), ...next]),
    last: () => forge.statuses.at(-1),
    costOfPoll: () => workOf(engine.ctx, ENVIRONMENT, poll),
    /** As if each worker died between storing a delivery and telling its environment. */
    loseNews() {
      const { tasks } = engine.ctx.tables;
      const set = tasks.set.bind(tasks);
      vi.spyOn(tasks, "set").mockImplementation(async (task, index) => {
        if (task.type !== "decide" || task.identity.key[0] !== ENVIRONMENT.name) await set(task, index);
      });
    },
  };
}

test.each([
  { state: "success", documents: [SOUND] },
  { state: "failure", documents: [BROKEN] },
  { state: "pending", documents: [SOUND, DOWN] },
])("a poll decides no environment whose status stays $state", async ({ state, documents }) => {
  for (const count of [2, 12]) {
    const { costOfPoll, forge, last } = await requests(count, documents);
    const posted = forge.statuses.length;
    expect((await costOfPoll()).decisions).toBe(0);
    expect([last().state, forge.statuses.length]).toEqual([state, posted]);
  }
});

test("a poll decodes no more records among 12 environments than among 2, and a push takes no more decisions", async () => {
  async function costs(count: number) {
    const { costOfPoll, forge, repo, last } = await requests(count);
    const idle = await costOfPoll();
    const commit = repo.commit("main", { "deploy/settings.yaml": settings("moved") });
    forge.open[0].commit = commit;
    const { decisions } = await costOfPoll();
    expect(last()).toMatchObject({ commit, state: "success" });
    return { idle, decisions };
  }
  expect(await costs(12)).toEqual(await costs(2));
});

test("a render that fails after an edit is reported by the next poll, each time, and then costs nothing", async () => {
  const { edit, poll, last, costOfPoll } = await requests(1);
  for (let round = 0; round < 2; round++) {
    await edit([SOUND]);
    await edit([BROKEN]);
    await poll();
    expect(last()).toMatchObject({ state: "failure", description: expect.stringContaining("it is broken") });
  }
  await poll();
  expect((await costOfPoll()).decisions).toBe(0);
});

test("a success whose news is lost is reported by the next poll", async () => {
  const { edit, poll, last, loseNews } = await requests(1, [BROKEN]);
  loseNews();
  await edit([SOUND]);
  expect(last().state).toBe("failure");
  await poll();
  expect(last().state).toBe("success");
});

test("a URL that an edit changes reaches the status, although the news of its delivery is lost", async () => {
  const { edit, poll, last, loseNews } = await requests(1, [SOUND], { url: "https://old.example" });
  loseNews();
  await edit([SOUND], { url: "https://new.example" });
  await poll();
  expect(last()).toMatchObject({ state: "success", target_url: "https://new.example" });
});

test.each([
  [422, 1],
  [401, 0],
])("a status that the host answers with %i gives %i dead letters, and is set in the end", async (code, letters) => {
  const engine = await requests(1);
  engine.forge.before = (request) => (request.startsWith("POST") ? code : undefined);
  await engine.edit([BROKEN]);
  await engine.poll();
  const own = (await engine.api.deadLetters()).filter(({ cluster }) => cluster?.startsWith("commit-status:"));
  expect(own).toHaveLength(letters);
  engine.forge.before = undefined;
  for (const { id } of own) await engine.api.replay(id);
  await engine.poll();
  expect(engine.last().state).toBe("failure");
});
