import { once } from "node:events";
import { existsSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createServer, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, onTestFailed, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { openConsole, textOf } from "../console/support.ts";
import { fairlead, startFairlead } from "../support/fairlead.ts";
import { directory, event, rule, template } from "../support/objects.ts";
import { testFolder } from "../support/scenario.ts";
import { browserAvailable, startBrowser } from "../testbed/browser.ts";
import { giteaAvailable, startGitea, type TestGitea } from "../testbed/gitea.ts";
import { postgresAvailable, STORE_KEY, startPostgres } from "../testbed/postgres.ts";
import { BROKEN, profile, yamlOf } from "./support.ts";

const HOOK_SECRET = "a-secret-for-the-webhook";

describe.skipIf(!giteaAvailable)("rules from a real Gitea", () => {
  let gitea: TestGitea;
  beforeAll(async () => {
    gitea = await startGitea();
  }, 180_000);
  afterAll(() => gitea?.stop());

  async function repository(name: string, documents: unknown[]) {
    const repo = await gitea.repository(name, { "rules/all.yaml": yamlOf(documents), "ci.yaml": "no: object" });
    const path = "rules/all.yaml";
    /** Null removes the file. */
    async function push(text: string | null): Promise<string> {
      const { sha } = await repo.api("GET", `contents/${path}`).catch(() => ({}));
      const operation = text === null ? "delete" : sha ? "update" : "create";
      const files = [{ operation, path, sha, content: Buffer.from(text ?? "").toString("base64") }];
      return (await repo.api("POST", "contents", { branch: "main", files })).commit.sha;
    }
    const statusesOf = async (commit: string) =>
      (await repo.api("GET", `statuses/${commit}?sort=leastindex`))
        .sort((a, b) => a.id - b.id)
        .map(({ context, status, description }) => `${context} ${status}: ${description}`);
    async function tell(url: string) {
      const config = { url: `${url}/webhooks/gitea`, content_type: "json", secret: HOOK_SECRET };
      await repo.api("POST", "hooks", { type: "gitea", active: true, events: ["push"], config });
    }
    return { ...repo, push, statusesOf, tell, first: (await repo.api("GET", "branches/main")).commit.id };
  }

  function hub() {
    const folder = testFolder();
    folder.write("hub/clusters.yaml", [directory("a")]);
    async function start(url: string, flags: string[], env: Record<string, string> = {}) {
      const state = env.FAIRLEAD_DATABASE ? [] : ["--state", folder.at("state")];
      const git = ["--rules-git", url, "--rules-path", "./rules/", "--webhook-secret", `gitea=${HOOK_SECRET}`];
      const run = await startFairlead(["--rules", folder.at("hub"), ...state, ...git, ...flags], { env });
      onTestFailed(() => console.error(run.log().slice(-4000)));
      onTestFinished(() => run.stop("SIGKILL").then(() => {}));
      return { ...run, git: async () => (await run.api.status()).catalog.git };
    }
    const delivered = () => {
      const file = folder.at("out/a/shop/configmap/c0.yaml");
      return existsSync(file) ? parse(readFileSync(file, "utf8")).data.value : undefined;
    };
    return { folder, start, delivered, count: () => folder.files("out/a/shop").length };
  }

  test("a push is delivered, a broken one is rejected, and a mass deletion waits for approval", async () => {
    const repo = await repository("flow", profile("shop", "one", 5));
    const { folder, start, delivered, count } = hub();
    const token = ["--rules-git-token-file", folder.write("token", `\uFEFF${gitea.token}\r\n`)];
    // Only the webhook can tell it of a push.
    const run = await start(repo.url, [...token, "--rules-interval", "24h", "--max-deletions", "2"]);
    expect((await run.git()).commit).toBe(repo.first);
    await repo.tell(run.url);
    await expect.poll(delivered).toBe("one");

    const good = await repo.push(yamlOf(profile("shop", "two", 5)));
    await expect.poll(delivered).toBe("two");

    const broken = await repo.push(`${yamlOf(profile("shop", "three", 5))}---\n${BROKEN}`);
    await expect
      .poll(() => repo.statusesOf(broken))
      .toEqual([expect.stringMatching(/^fairlead\/rules failure: Rejected: rules\/all\.yaml:\d+:9: spec\.tier /)]);
    expect(delivered()).toBe("two");
    const [text, json, explained] = await Promise.all([
      run.cli("status"),
      run.cli("status", "-o", "json"),
      run.cli("explain", "--rule", "shop"),
    ]);
    const named = [`Commit ${good} of ${repo.url} (main, rules) is in force.`, `Commit ${broken} was rejected`];
    for (const line of named) for (const { stdout } of [text, explained]) expect(stdout).toContain(line);
    expect(text.stdout).toMatch(/^Needs attention: an edit was rejected.*rules\/all\.yaml:\d+:9: error/s);
    expect(json.json().catalog.git).toMatchObject({ url: repo.url, commit: good, rejectedCommit: broken });
    expect(await run.metrics()).toContain("fairlead_catalog_rejected 1");
    if (browserAvailable) {
      const browser = await startBrowser();
      onTestFinished(() => browser.close());
      const { page } = await openConsole(browser, run.url);
      for (const line of named) await textOf(page.locator(".banners")).toContain(line);
    }

    const mass = await repo.push(yamlOf(profile("shop", "four")));
    const waiting =
      "fairlead/rules pending: Waiting for approval, with the rest in force: ClusterProfile/shop would delete 4 objects";
    await expect.poll(() => repo.statusesOf(mass)).toEqual([waiting]);
    expect([delivered(), count()]).toEqual(["two", 5]);
    expect(await run.git()).toMatchObject({ awaitingApproval: ["ClusterProfile/shop"], rejectedCommit: null });
    await run.api.approve({});
    await expect.poll(() => [delivered(), count()]).toEqual(["four", 1]);
    await expect.poll(() => repo.statusesOf(mass)).toEqual([waiting, "fairlead/rules success: In force"]);
    for (const commit of [repo.first, good])
      expect(await repo.statusesOf(commit)).toEqual(["fairlead/rules success: In force"]);
    expect(run.log() + text.stdout + json.stdout).not.toContain(gitea.token);
  });

  test("a repository that is down, cut short or empty changes nothing, through restarts too", async () => {
    const repo = await repository("outages", profile("shop", "one"));
    let trouble: "down" | "listing" | "pack" | undefined = "down";
    const front = createServer((asked, response) => {
      if (trouble === "down") return void asked.socket.destroy();
      const { method, headers } = asked;
      const upstream = request(gitea.origin + asked.url, { method, headers }, async (answer) => {
        const body = await buffer(answer);
        const isCut = asked.url.endsWith({ listing: "=git-upload-pack", pack: "/git-upload-pack" }[trouble]);
        response.writeHead(answer.statusCode, { "content-type": answer.headers["content-type"] });
        response.end(isCut ? body.subarray(0, -60) : body);
      });
      asked.pipe(upstream);
    });
    await once(front.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void front.close().closeAllConnections());
    const url = `http://${gitea.username}:${gitea.password}@127.0.0.1:${front.address().port}/${repo.path}.git`;
    const { start, delivered } = hub();
    // Nothing but the handling of the repository then stands between an outage and a deletion.
    const flags = ["--rules-interval", "1s", "--approve-removals", "false"];

    let run = await start(url, flags);
    const cause = async () => (await run.git()).unreadable?.message;
    expect(await run.git()).toMatchObject({ commit: null, unreadable: { code: "Unavailable" } });
    trouble = undefined;
    await expect.poll(delivered).toBe("one");

    trouble = "listing";
    await expect.poll(cause).toMatch(/cut short/);
    const next = await repo.push(yamlOf(profile("shop", "two")));
    trouble = "pack";
    await run.stop("SIGKILL");
    run = await start(url, flags);
    await expect.poll(async () => (await run.git()).checkedAt && cause()).toMatch(/cut short/);
    trouble = "down";
    await expect.poll(cause).toMatch(/cannot fetch/);
    expect(await run.git()).toMatchObject({ commit: repo.first, rejectedCommit: null });
    expect(await run.metrics()).toContain("fairlead_rules_repository_unreadable 1");
    const { stdout } = await run.cli("status");
    expect(stdout).toMatch(/^Needs attention: the repository of rules cannot be read/);
    expect(stdout + run.log()).not.toContain(gitea.password);
    expect([delivered(), await repo.statusesOf(next)]).toEqual(["one", []]);

    const empty = await repo.push(null);
    trouble = undefined;
    await expect.poll(() => repo.statusesOf(empty)).toEqual([expect.stringContaining("there is no object in rules")]);
    await gitea.api("DELETE", `repos/${repo.path}`);
    await gitea.api("POST", "user/repos", { name: "outages", private: true });
    await run.stop();
    run = await start(url, flags);
    await expect.poll(cause).toMatch(/ is empty$/);
    expect([delivered(), (await run.git()).commit]).toEqual(["one", repo.first]);
  });

  test("an annotated tag is followed with the least token, which replaces a wrong one without a restart", async () => {
    const repo = await repository("tags", profile("shop", "one"));
    await repo.api("POST", "tags", { tag_name: "live", target: "main", message: "Annotated" });
    const made = await fetch(`${gitea.origin}/api/v1/users/${gitea.username}/tokens`, {
      method: "POST",
      headers: {
        authorization: `Basic ${btoa(`${gitea.username}:${gitea.password}`)}`,
        "content-type": "application/json",
      },
      body: JSON.stringify({ name: "least", scopes: ["write:repository"] }),
    });
    const { folder, start, delivered } = hub();
    const token = folder.write("token", "a-wrong-token\n");
    // The file's token wins over the URL's password, whose "%" is no escape.
    const url = `${repo.url.replace("//", "//git:100%@")}\n`;
    const run = await start(url, ["--rules-git-token-file", token, "--rules-ref", "live", "--rules-interval", "1s"]);
    expect((await run.git()).unreadable.message).toMatch(/answered 401.*check the URL and the credentials/);
    folder.write("token", `${(await made.json()).sha1}\n`);
    await expect.poll(delivered).toBe("one");
    await expect.poll(() => repo.statusesOf(repo.first)).toEqual(["fairlead/rules success: In force"]);
    expect(run.log()).not.toMatch(/a-wrong-token|100%/);
  });

  test.skipIf(!postgresAvailable)(
    "replicas share the poll, hear of a push at any of them, and set each status once",
    async () => {
      const [repo, postgres] = await Promise.all([repository("replicas", profile("shop", "one")), startPostgres()]);
      onTestFinished(() => postgres.stop());
      const { start, delivered } = hub();
      const env = {
        FAIRLEAD_DATABASE: await postgres.createDatabase(),
        FAIRLEAD_STORE_KEY: STORE_KEY,
        FAIRLEAD_RULES_GIT_TOKEN: gitea.token,
      };
      const replicas = await Promise.all([1, 2].map(() => start(repo.url, ["--rules-interval", "24h"], env)));
      const commits = [repo.first];
      for (const [index, replica] of replicas.entries()) {
        for (const { id } of await repo.api("GET", "hooks")) await repo.api("DELETE", `hooks/${id}`);
        await repo.tell(replica.url);
        commits.push(await repo.push(yamlOf(profile("shop", `by ${index}`))));
        await expect.poll(delivered).toBe(`by ${index}`);
      }
      await replicas[0].stop();
      commits.push(await repo.push(yamlOf(profile("shop", "alone"))));
      await expect.poll(delivered).toBe("alone");
      await expect
        .poll(() => Promise.all(commits.map(repo.statusesOf)))
        .toEqual(commits.map(() => ["fairlead/rules success: In force"]));
    },
  );

  test("plan -o markdown fits a comment, keeps users' text as text, and shows no secret", async () => {
    const MARKUP = "@tests #1 <img src=x> [link](http://127.0.0.1/) **bold**";
    const secret = (value: string) => ({ apiVersion: "v1", kind: "Secret", stringData: { password: value } });
    const rules = (text: string, password: string, count: number) => [
      ...profile("shop", text.repeat(8), count),
      ...rule("notes", {}, `${JSON.stringify({ ...secret(password), metadata: { name: "s", namespace: "notes" } })}`),
    ];
    const repo = await repository("plans", rules("one", "the-old-password", 2));
    const { folder, start, delivered } = hub();
    const run = await start(repo.url, [], { FAIRLEAD_RULES_GIT_TOKEN: gitea.token });
    await run.send(event("notes", `\`\`\` ${MARKUP}`));
    await expect.poll(() => delivered() && folder.files("out/a/notes")).toHaveLength(1);
    const plan = (documents: unknown[]) => {
      folder.write("clone/rules/all.yaml", documents);
      return fairlead(["plan", "--rules", "rules", "--to", run.url, "-o", "markdown"], { cwd: folder.at("clone") });
    };

    const { stdout, status } = await plan(rules(`\n\`\`\`\n${MARKUP} 🚢`, "the-new-password", 200));
    expect(status).toBe(0);
    expect(stdout).toContain("201 objects in 1 cluster: 3 changed, 198 created.");
    expect(stdout).toMatch(/@@ Secret\/notes\/s would be changed in default\/a .*\n- data\.password: "\*+"/);
    expect(stdout).toMatch(/\n\d+ more did not fit into a comment/);
    expect(stdout.length).toBeGreaterThan(50_000);
    expect(Buffer.byteLength(stdout)).toBeLessThan(65_536);
    for (const each of ["the-old-password", "the-new-password"])
      for (const form of [each, btoa(each)]) expect(stdout).not.toContain(form);
    const rendered = await fetch(`${gitea.origin}/api/v1/markdown`, {
      method: "POST",
      headers: { authorization: `Bearer ${gitea.token}`, "content-type": "application/json" },
      body: JSON.stringify({ Text: stdout, Mode: "comment", Context: `/${repo.path}` }),
    });
    const html = await rendered.text();
    expect(html).toContain("&lt;img src=x&gt;");
    expect(html).not.toMatch(/<img|<strong>bold|class="mention"|href="http/);

    // The files stand for the next commit, and are trusted no more than one.
    const refused = await plan([template("t", "", {}), directory("b")]);
    expect(refused.status).toBe(1);
    expect(refused.stdout).toMatch(
      /\*\*1 error\.\*\*.*```text\ncatalog: rules\/all\.yaml:\d+:\d+: a cluster from Git/s,
    );

    // A push would not follow the link, and so would remove the rule.
    symlinkSync(folder.write("clone/elsewhere.yaml", profile("shop", "one")), folder.at("clone/rules/link.yaml"));
    const linked = await plan([template("t", "", {})]);
    expect(linked.stdout).toMatch(/not followed.*ConfigMap\/shop\/c0 would be deleted/s);

    rmSync(folder.at("clone/rules"), { recursive: true });
    const failed = await fairlead(["plan", "--rules", "rules", "--to", run.url, "-o", "markdown"], {
      cwd: folder.at("clone"),
    });
    expect([failed.status, failed.stdout]).toEqual([
      1,
      expect.stringMatching(/No plan could be made.*cannot read rules: /s),
    ]);
  });
});
