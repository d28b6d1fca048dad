import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { publishFiles } from "../../shared/engine/catalog/publish.ts";
import { poll } from "../../shared/engine/repository/poll.ts";
import { askForPoll } from "../../shared/engine/repository/tasks.ts";
import { Sweeper } from "../../shared/engine/sweep/index.ts";
import { ArtifactError } from "../../shared/model/artifact.ts";
import { describeCommitInForce } from "../../shared/model/rules-repository.ts";
import { GIT_PUSHED } from "../../shared/model/webhooks.ts";
import { rulePage } from "../../shared/operations/rule-and-cluster-pages.ts";
import { MINUTE } from "../support/engine.ts";
import { directory, event } from "../support/objects.ts";
import { startGit, type TestGit } from "../testbed/git.ts";
import { BROKEN, following, profile, yamlOf } from "./support.ts";

let server: TestGit;
beforeAll(async () => {
  server = await startGit();
});
afterAll(() => server.stop());

const valueIn = ({ folder }) => parse(readFileSync(folder.at("out/a/shop/configmap/c0.yaml"), "utf8")).data.value;
const listings = ({ repo }) =>
  server.requests.filter((line) => line.startsWith(`GET ${new URL(repo.url).pathname}/info/refs`)).length;
async function sweep(ctx) {
  const sweeper = new Sweeper(ctx);
  await sweeper.tick();
  await sweeper.idle();
}

test("reads what --rules would read from a clone, with a BOM and CRLF too", async () => {
  const engine = await following(server);
  const commit = await engine.push({
    "rules/team/shop.YML": `\uFEFF${yamlOf(profile("shop", "one")).replaceAll("\n", "\r\n")}`,
    ...Object.fromEntries(
      [
        "rules/.ci/a.yaml",
        "rules/.a.yaml",
        "rules/node_modules/a.yaml",
        "rules/a.test.yaml",
        "rules/a.md",
        "rules2/a.yaml",
      ].map((path) => [path, BROKEN]),
    ),
  });
  expect([valueIn(engine), engine.statusesOf(commit)]).toEqual(["one", ["success: In force"]]);
});

test.each([
  { when: "it holds only comments", content: "# nothing\n", says: "there is no object in rules" },
  { when: "a file is cut short", content: 'kind: "Cluster', says: "rules/all.yaml:1:" },
  { when: "a file is not UTF-8", content: Buffer.from([0xff, 0xfe, 0x61]), says: "rules/all.yaml is not UTF-8" },
  { when: "it is too large", content: "#".repeat(2 ** 25 + 1), says: "more than 32 MiB" },
])("rejects a commit when $when, and fetches it once", async ({ content, says }) => {
  const engine = await following(server);
  const good = await engine.push(profile("shop", "one"));
  const bad = await engine.push({ "rules/all.yaml": content });
  const before = server.requests.length;
  await engine.pass(MINUTE);
  expect(server.requests).toHaveLength(before + 1);
  expect(engine.statusesOf(bad)).toEqual([expect.stringContaining(says)]);
  expect((await engine.catalog()).git).toMatchObject({ commit: good, rejectedCommit: bad });
  expect(valueIn(engine)).toBe("one");
});

test("a stalled poll does not put its commit in force over a newer one", async () => {
  const engine = await following(server);
  await engine.push(profile("shop", "one"));
  const older = engine.repo.commit("main", { "rules/all.yaml": yamlOf(profile("shop", "two")) });
  let newer: string;
  const stalling = {
    ...engine.repository,
    async read(commit, signal) {
      newer = await engine.push(profile("shop", "three"));
      return engine.repository.read(commit, signal);
    },
  };
  expect(await poll(engine.worker(), stalling, 0)).toBeUndefined();
  await engine.drain();
  expect([valueIn(engine), (await engine.catalog()).git.commit]).toEqual(["three", newer]);
  expect(engine.statusesOf(older)).toEqual([]);
});

test("of replicas that find the same work due, one polls and one sets the status", async () => {
  const engine = await following(server);
  const commit = engine.repo.commit("main", { "rules/all.yaml": yamlOf(profile("shop", "one")) });
  const replicas = [engine.worker(), engine.worker(), engine.worker()];
  const pass = async (ms: number) => {
    for (const step of [ms, 1000, 1000]) {
      engine.clock.now += step;
      await Promise.all(replicas.map(sweep));
    }
  };
  await pass(MINUTE);
  const before = listings(engine);
  for (let round = 0; round < 3; round++) await pass(MINUTE);
  expect(listings(engine) - before).toBe(3);
  expect(engine.statusesOf(commit)).toEqual(["success: In force"]);
});

test("a replica with other flags leaves the poll to the others, and the status says when there are none", async () => {
  const engine = await following(server);
  const first = await engine.push(profile("shop", "one"));
  const next = engine.repo.commit("main", { "rules/all.yaml": yamlOf(profile("shop", "two")) });
  engine.clock.now += 10 * MINUTE;
  await sweep(engine.worker({ rulesRepository: undefined }));
  expect((await engine.catalog()).git).toMatchObject({ commit: first, unreadable: { code: "NotPolled" } });
  await engine.pass(1000);
  expect((await engine.catalog()).git).toMatchObject({ commit: next, unreadable: undefined });
});

test.each([
  { when: "its branch, under another name of the host", path: "", subject: "main", polls: 1 },
  { when: "another branch", path: "", subject: "next", polls: 0 },
  { when: "another repository", path: "x", subject: "main", polls: 0 },
])("polls at once only for a push to its own ref: $when", async ({ path, subject, polls }) => {
  const engine = await following(server);
  await engine.push(profile("shop", "one"));
  const before = listings(engine);
  engine.clock.now += 1000;
  const source = `//git.corp.test${new URL(engine.repo.url).pathname.replace(".git", path)}`;
  await engine.handle(event(source, subject, { type: GIT_PUSHED }));
  expect(listings(engine) - before).toBe(polls);
});

test("a status that the host refuses is tried less and less often, and holds up no commit", async () => {
  const engine = await following(server);
  engine.host.fault = new ArtifactError("Unavailable", "it answered 403");
  const commit = await engine.push(profile("shop", "one"));
  for (let second = 0; second < 300; second += 5) await engine.pass(5000);
  expect(engine.host.tries).toBeLessThan(15);
  expect((await engine.catalog()).git).toMatchObject({ commit, unmarked: { message: "it answered 403" } });
  engine.host.fault = undefined;
  await engine.pass(10 * MINUTE);
  expect([engine.statusesOf(commit), (await engine.catalog()).git.unmarked]).toEqual([
    ["success: In force"],
    undefined,
  ]);
});

test("a commit that only empties a rule's template is the one that waits", async () => {
  const [rule, content] = profile("shop", "one");
  const engine = await following(server, [directory("a"), rule]);
  await engine.push([content]);
  await engine.push([profile("shop", "one", 0)[1]]);
  expect((await engine.catalog()).git.awaitingApproval).toEqual(["ClusterProfile/shop"]);
});

test("a commit that is undone before its approval does not stay pending", async () => {
  const engine = await following(server);
  const both = [...profile("shop", "one"), ...profile("bank", "one")];
  await engine.push(both);
  const removal = await engine.push(profile("shop", "one"));
  const undone = await engine.push(both);
  expect(engine.statusesOf(removal)).toEqual([
    "pending: Waiting for approval, with the rest in force: ClusterProfile/bank would delete 1 object",
    "failure: Replaced by another commit before it was approved",
  ]);
  expect([engine.statusesOf(undone), engine.files().length]).toEqual([["success: In force"], 2]);
});

test("an edit of the files that waits for approval is not laid to the commit", async () => {
  const engine = await following(server, [directory("a"), ...profile("bank", "one")]);
  const commit = await engine.push(profile("shop", "one"));
  await engine.edit([directory("a")]);
  expect((await engine.api.status()).holds).toHaveLength(1);
  const later = await engine.push(profile("shop", "two"));
  expect([commit, later].map(engine.statusesOf)).toEqual([["success: In force"], ["success: In force"]]);
  expect([valueIn(engine), (await engine.catalog()).git.awaitingApproval]).toEqual(["two", []]);
});

test("while one rule waits for approval the rest of the commit is in force, and so are later commits and edits", async () => {
  const engine = await following(server);
  await engine.push([...profile("shop", "one"), ...profile("bank", "one")]);
  await engine.push(profile("shop", "two"));
  expect(valueIn(engine)).toBe("two");
  await engine.edit([directory("a"), directory("b")]);
  const commit = await engine.push(profile("shop", "three"));
  expect([valueIn(engine), engine.files()]).toEqual([
    "three",
    expect.arrayContaining([expect.stringContaining("bank")]),
  ]);
  expect(engine.statusesOf(commit)).toEqual([
    expect.stringMatching(/^pending: .* the rest in force: ClusterProfile\/bank/),
  ]);
  expect(describeCommitInForce((await engine.catalog()).git)).toContain(
    "is in force, but its change to ClusterProfile/bank waits",
  );
});

test("a force push counts, back to an earlier commit too, and a renamed branch changes nothing", async () => {
  const engine = await following(server);
  const first = await engine.push(profile("shop", "one"));
  await engine.push(profile("shop", "two"));
  await engine.push({ "rules/broken.yaml": BROKEN });
  engine.repo.git("update-ref", "refs/heads/main", first);
  await engine.poll();
  expect(await engine.catalog()).toMatchObject({ rejected: [], git: { commit: first, rejectedCommit: null } });
  engine.repo.git("branch", "-m", "main", "trunk");
  await engine.poll();
  expect((await engine.catalog()).git.unreadable.message).toMatch(
    /no branch or tag main; its default branch is trunk$/,
  );
  expect([valueIn(engine), engine.statusesOf(first)]).toEqual(["one", ["success: In force"]]);
});

test("after a slip in the flags, the status names where the commit in force is really from", async () => {
  const engine = await following(server);
  const commit = await engine.push(profile("shop", "one"));
  const { location } = engine.repository;
  await engine.edit([directory("a")], { follows: { ...location, path: "rulez" } });
  expect(describeCommitInForce((await engine.catalog()).git)).toBe(
    `Commit ${commit} of ${location.url} (main, rules) is in force. It stays until one of ${location.url} (main, rulez) can be taken.`,
  );
});

test.each([
  { what: "is renamed", more: {}, says: "check --rules-path" },
  { what: "becomes a link", more: { rules: { link: "fleet" } }, says: "rules is a symbolic link" },
])("a commit in which the folder $what is rejected", async ({ more, says }) => {
  const engine = await following(server);
  await engine.push(profile("shop", "one"));
  const commit = await engine.push({
    "rules/all.yaml": null,
    "fleet/all.yaml": yamlOf(profile("shop", "two")),
    ...more,
  });
  expect([valueIn(engine), engine.statusesOf(commit)]).toEqual(["one", [expect.stringContaining(says)]]);
});

test("the console places a rule from Git in its file", async () => {
  const engine = await following(server);
  await engine.push(profile("shop", "one"));
  expect(JSON.stringify(await rulePage(engine.ctx, { rule: "shop" }))).toContain('"place":"rules/all.yaml:1"');
});

test("a commit that clashes with the files is told no path, and is taken once the files make room", async () => {
  const engine = await following(server, [directory("a"), ...profile("shop", "one")]);
  const commit = await engine.push(profile("shop", "two"));
  expect(engine.statusesOf(commit)).toEqual([expect.stringMatching(/already defined at the operator's files:\d+;/)]);
  await engine.edit([directory("a")]);
  await engine.pass(MINUTE);
  expect([valueIn(engine), engine.statusesOf(commit).at(-1)]).toEqual(["two", "success: In force"]);
});

test("a start without the repository has its rules wait for approval, and ends the polls", async () => {
  const engine = await following(server);
  await engine.push(profile("shop", "one"));
  await engine.edit([directory("a")], { follows: null });
  const before = listings(engine);
  await engine.pass(MINUTE);
  const { holds, catalog } = await engine.api.status();
  expect([holds[0].cause, catalog.git, valueIn(engine), listings(engine)]).toEqual([
    "removed",
    undefined,
    "one",
    before,
  ]);
});

test("a tag does not take the place of the branch of its name", async () => {
  const engine = await following(server);
  const commit = await engine.push(profile("shop", "one"));
  engine.repo.commit("other", { "rules/all.yaml": yamlOf(profile("shop", "two")) });
  engine.repo.git("tag", "main", "other");
  await engine.poll();
  const unreadable = { message: "main is both a branch and a tag; give --rules-ref refs/heads/main" };
  expect((await engine.catalog()).git).toMatchObject({ commit, unreadable });
});

test("a dry run sets no status", async () => {
  const engine = await following(server);
  const dry = engine.worker({ settings: { ...engine.ctx.settings, dryRun: true } });
  await publishFiles(dry, { files: [], problems: [] });
  const commit = engine.repo.commit("main", { "rules/all.yaml": yamlOf(profile("shop", "one")) });
  engine.clock.now += 1000;
  await askForPoll(dry);
  await engine.drain();
  expect([(await engine.catalog()).git.commit, engine.host.tries]).toEqual([commit, 0]);
});

test("plan takes its files for the next commit, unless it is told otherwise", async () => {
  const engine = await following(server, [directory("a"), ...profile("bank", "one")]);
  await engine.push(profile("shop", "one"));
  const plan = async (documents: unknown[], more: object = {}) => {
    const files = [{ path: "/clone/all.yaml", text: yamlOf(documents) }];
    const { changes, errors } = await engine.api.preview({ files, add: false, events: [], ...more });
    return [...changes.map(({ object, action }) => `${object} ${action}`), ...errors.map(({ message }) => message)];
  };
  expect(await plan(profile("shop", "two"))).toEqual(["ConfigMap/shop/c0 changed"]);
  expect(await plan(profile("shop", "two"), { add: true })).toEqual(["ConfigMap/shop/c0 changed"]);
  expect(await plan(profile("bank", "two"), { asFiles: true })).toEqual(["ConfigMap/bank/c0 changed"]);
  expect((await plan(profile("bank", "two")))[0]).toContain("already defined");
  expect(await plan([])).toEqual([expect.stringContaining("there is no object in rules")]);
});
