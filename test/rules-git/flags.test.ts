import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { previews, settings } from "../branches/support.ts";
import { fairlead, startFairlead } from "../support/fairlead.ts";
import { directory } from "../support/objects.ts";
import { scenario, testFolder } from "../support/scenario.ts";
import { startGit, type TestGit } from "../testbed/git.ts";
import { sshAvailable, startSsh } from "../testbed/ssh.ts";
import { profile, yamlOf } from "./support.ts";

let server: TestGit;
beforeAll(async () => {
  server = await startGit();
});
afterAll(() => server.stop());

test.each([
  { flags: ["--rules-git", "ftp://me:a-password@127.0.0.1/a"], says: "must be an HTTP(S) or SSH URL" },
  { flags: ["--rules-git", "localhost:a-password@127.0.0.1/a"], says: 'has an "@" after its host' },
  { flags: ["--rules", ".", "--rules-ref", "next"], says: "--rules-ref needs --rules-git" },
  { flags: ["--rules-interval", "500ms"], says: "It must be 1s or more" },
  { flags: ["--rules-path", "../a"], says: "It must lie within the repository" },
  {
    flags: ["--rules-git", "http://127.0.0.1/a", "--rules-git-token-file", "none"],
    says: "cannot read the credentials",
  },
])("refuses to start with: $says", async ({ flags, says }) => {
  const { status, stderr } = await fairlead(["run", ...flags], { cwd: testFolder().path });
  expect([status, stderr]).toEqual([2, expect.stringContaining(says)]);
  expect(stderr).not.toContain("a-password");
});

test("rules move from the files to Git at one start, and nothing is withdrawn meanwhile", async () => {
  const flags = ["--approve-removals", "false"];
  const run = await scenario([directory("a"), ...profile("shop", "one")], flags);
  await expect.poll(run.files).toHaveLength(1);
  await run.stop();
  const repo = server.repository("moved");
  const commit = repo.commit("main", { "shop.yaml": yamlOf(profile("shop", "one")) });
  run.folder.write("rules/all.yaml", [directory("a")]);
  flags.push("--rules-git", repo.url, "--rules-ref", commit);
  await run.start();
  expect((await run.api.status()).catalog).toMatchObject({ number: 2, git: { commit }, rejected: [] });
});

test.skipIf(!sshAvailable)(
  "reads a tag over SSH with a mounted Secret, and a rule there uses a key of its own",
  async () => {
    const ssh = await startSsh();
    onTestFinished(() => ssh.stop());
    const folder = testFolder();
    const stringData = { identity: ssh.key, known_hosts: ssh.knownHosts };
    for (const [key, text] of Object.entries(stringData)) folder.write(`secret/${key}`, text);
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "git" }, stringData };
    folder.write("hub/all.yaml", [directory("a", { role: "preview" }), secret]);
    const repo = server.repository("over-ssh");
    const url = ssh.origin + repo.path;
    repo.commit("testing_a", { "deploy/settings.yaml": settings("over ssh") });
    const commit = repo.commit("main", { "all.yaml": yamlOf([previews(url, {}, { secretRef: { name: "git" } })]) });
    repo.git("tag", "v1", "main");
    const env = { FAIRLEAD_RULES_GIT: url, FAIRLEAD_RULES_REF: "v1", FAIRLEAD_RULES_GIT_SECRET: folder.at("secret") };
    const run = await startFairlead(["--rules", folder.at("hub"), "--state", folder.at("state")], { env });
    onTestFinished(() => run.stop("SIGKILL").then(() => {}));
    expect((await run.api.status()).catalog.git).toMatchObject({ url, commit });
    await expect.poll(() => folder.files("out")).toContainEqual(expect.stringMatching(/configmap\/settings\.yaml$/));
  },
);
