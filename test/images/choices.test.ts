// Which tag is taken, and when.

import { describe, expect, test } from "vitest";
import { followEvent, lookThrough } from "../../cli/wait.ts";
import { evaluate } from "../../shared/engine/evaluate/index.ts";
import { DEFAULT_SETTINGS } from "../../shared/engine/settings.ts";
import { ArtifactError } from "../../shared/model/artifact.ts";
import { imageUpdateKind } from "../../shared/rules/image-update/kind.ts";
import { HOUR, MINUTE } from "../support/engine.ts";
import { registryAvailable } from "../testbed/registry.ts";
import { imageRig } from "./rig.ts";
import { annotations, application, commitsOn, configuration, pushed, secret, toGit, updater } from "./support.ts";

describe.skipIf(!registryAvailable)("choosing a tag", () => {
  const open = imageRig();
  async function tracking(constraint: string, settings: object, now: string, tags: string[] = [], parts = {}) {
    const rig = await open({ "web/values.yaml": `image:\n  tag: "${now}"\n` }, tags, parts);
    const source = { repoURL: rig.repo.url, path: "web" };
    const image = {
      alias: "web",
      imageName: `${rig.image}${constraint && `:${constraint}`}`,
      commonUpdateSettings: settings,
    };
    const running = (tag: string, metadata = {}) =>
      application("shop", source, "Helm", [`${rig.image}:${tag}`], metadata);
    return {
      ...rig,
      running,
      begin: (...more: object[]) => rig.start([updater("shop", [image], toGit("helmvalues")), ...more], running(now)),
      written: () => /tag: "(.*)"/.exec(rig.repo.read("main", "web/values.yaml"))[1],
    };
  }
  const built = (day: number, more = {}) => ({ created: `2026-01-0${day}T00:00:00Z`, ...more });
  const STAMPED = { updateStrategy: "numerical", allowTags: "regexp:^main-\\w+-(?P<at>\\d+)$", extract: "$at" };

  test.each([
    ["the highest in range, as it is spelt", "~1.2", {}, "1.2.0", ["1.2.9", "v1.2.10", "1.3.0", "latest"], "v1.2.10"],
    ["no prerelease", "", {}, "1.0", ["1.9", "1.10", "2.0.0-rc.1"], "1.10"],
    ["a prerelease where the range has one", "2.x-0", {}, "2.0.0", ["2.4.0", "2.5.0-rc.1"], "2.5.0-rc.1"],
    [
      "nothing that is ignored",
      "",
      { allowTags: "regexp:^1", ignoreTags: ["*.[89]"] },
      "1.0",
      ["1.2", "1.9", "2.0"],
      "1.2",
    ],
    ["the last in the alphabet", "", { updateStrategy: "Name" }, "0", ["9", "10"], "9"],
    ["the highest number", "", { updateStrategy: "numerical" }, "0", ["9", "10", "x"], "10"],
    ["by an extracted part", "", STAMPED, "main-0-1", ["main-ff-99", "main-aa-100", "dev-aa-200"], "main-aa-100"],
    ["no downgrade", "1.x", {}, "2.0.0", ["1.5.0"], "2.0.0"],
    ["no downgrade in the alphabet", "", { updateStrategy: "alphabetical" }, "c", ["b"], "c"],
    ["a downgrade that is allowed", "1.x", { allowDowngrade: true }, "2.0.0", ["1.5.0"], "1.5.0"],
    ["a step back from a tag that is now ignored", "", { ignoreTags: ["2.0.0"] }, "2.0.0", ["1.5.0", "2.0.0"], "1.5.0"],
    [
      "a release, and not a commit id of digits",
      "",
      {},
      "1.0.0",
      ["1.0.0", "1.1.0", "4817005", "4817006-dirty"],
      "1.1.0",
    ],
    ["a release in range over a commit id that runs", "1.x", {}, "4817005", ["1.1.0", "4817005"], "1.1.0"],
    ["a long number where there is nothing else", "", {}, "20260101", ["20260101", "20260102"], "20260102"],
    ["nothing when no tag qualifies", "3.x", {}, "1.0.0", ["2.0.0"], "1.0.0"],
  ])("it takes %s", async (_, constraint, settings, now, tags, want) => {
    const rig = await tracking(constraint, settings, now, tags);
    await rig.begin();
    expect([rig.written(), await rig.troubles()]).toEqual([want, []]);
  });

  test.each([
    ["a higher tag runs", "1.x", "2.0.0", "which is higher: a step back needs allowDowngrade"],
    ["a commit id runs, and no range rules it out", "", "4817005", "it runs 4817005, which is higher"],
    ["no tag qualifies", "3.x", "1.0.0", "qualifies"],
  ])("the status says that nothing is written when %s", async (_, constraint, now, warning) => {
    const rig = await tracking(constraint, {}, now, ["1.1.0"]);
    await rig.begin();
    expect([rig.written(), await rig.warnings()]).toEqual([now, [expect.stringContaining(warning)]]);
  });

  test("newest-build keeps the running tag among equal build times, and says so if the images differ", async () => {
    const rig = await tracking("", { updateStrategy: "newest-build" }, "b");
    for (const tag of ["b", "latest"]) await rig.registry.push(rig.path, tag, built(1));
    await rig.begin();
    expect([rig.written(), await rig.warnings()]).toEqual(["b", []]);
    await rig.push("c", built(1, { variant: "v2" }));
    expect([rig.written(), await rig.warnings()]).toEqual(["b", [expect.stringContaining("newest-push")]]);
    await rig.push("d", built(2));
    await rig.push("e", built(2));
    expect([rig.written(), commitsOn(rig.repo)]).toEqual(["d", 2]);
  });

  test("a registry that hangs does not hold up a push to another", async () => {
    const tags = ["1.0.0"];
    let [hangs, hung] = [false, false];
    const registries = () => ({
      async tags({ host }) {
        if (host !== "slow.invalid" || !hangs) return [...tags];
        hung = true;
        return new Promise(() => {});
      },
    });
    const rig = await open({ "web/values.yaml": "slow: 1.0.0\nquick: 1.0.0\n" }, [], { registries });
    const images = ["slow", "quick"].map((alias) => ({
      alias,
      imageName: `${alias}.invalid/${alias}`,
      manifestTargets: { helm: { tag: alias } },
    }));
    const running = images.map(({ imageName }) => `${imageName}:1.0.0`);
    await rig.start(
      [updater("shop", images, { ...toGit("helmvalues"), commonUpdateSettings: {} })],
      application("shop", { repoURL: rig.repo.url, path: "web" }, "Helm", running),
    );
    hangs = true;
    const poll = rig.engine.pass(2 * MINUTE);
    await expect.poll(() => hung).toBe(true);
    tags.push("1.1.0");
    await rig.engine.ingest([pushed("quick.invalid", "quick", "1.1.0")]);
    for (const message of rig.engine.messages.events.splice(0)) await evaluate(rig.engine.ctx, message);
    await poll;
    expect(rig.repo.read("main", "web/values.yaml")).toBe("slow: 1.0.0\nquick: 1.1.0\n");
    hangs = false;
    await rig.show();
    expect(rig.repo.read("main", "web/values.yaml")).toBe("slow: 1.1.0\nquick: 1.1.0\n");
  });

  test("a second update comes to rest, and its push is followed to the commit", async () => {
    const rig = await tracking("", {}, "1.0.0", ["1.1.0"]);
    await rig.begin();
    await rig.registry.push(rig.path, "1.2.0");
    const event = pushed(rig.registry.host, rig.path, "1.2.0");
    await rig.engine.ingest([event]);
    for (let turn = 0; turn < 4; turn++) await rig.engine.pass(1100);
    expect(await followEvent(lookThrough(rig.engine.api), { ...event, received: "" }, 0)).toMatchObject({
      result: "done",
      explanation: {
        instances: [{ deliveries: [{ changes: [{ object: "argocd/shop: web 1.2.0 in /web/values.yaml" }] }] }],
      },
    });
  });

  test("what is in Git counts for a downgrade, although an older tag still runs", async () => {
    const rig = await tracking("", {}, "1.0.0", ["1.1.0"]);
    rig.repo.commit("main", { "web/values.yaml": 'image:\n  tag: "1.2.0"\n' });
    await rig.begin();
    expect(rig.written()).toBe("1.2.0");
  });

  test("newest-build goes by the wanted platforms, and fetches each image once", async () => {
    const rig = await tracking("", { updateStrategy: "newest-build", platforms: ["linux/arm"] }, "old");
    const arm = { architecture: "arm", variant: "v7" };
    await rig.registry.push(
      rig.path,
      "a",
      built(3, arm),
      built(1),
      built(9, { os: "unknown", architecture: "unknown" }),
    );
    await rig.registry.push(rig.path, "b", built(2, arm), built(8));
    await rig.registry.push(rig.path, "c", built(7, { architecture: "arm64" }));
    await rig.begin();
    expect(rig.written()).toBe("a");
    const asked = () => rig.registry.requests().filter((line) => line.includes(`/${rig.path}/manifests/`));
    const before = asked().length;
    await rig.push("d", built(4, arm));
    expect(rig.written()).toBe("d");
    expect(
      asked()
        .slice(before)
        .map((line) => line.split(" ")[0]),
    ).toEqual(["HEAD", "GET"]);
  });

  test("newest-push takes a reproducible build, whose date says nothing", async () => {
    const rig = await tracking("", { updateStrategy: "newest-push" }, "old");
    await rig.registry.push(rig.path, "z", built(5));
    await rig.begin();
    await rig.push("a", { created: "1970-01-01T00:00:00Z" });
    expect(rig.written()).toBe("a");
  });

  test("digest follows one tag, by HEAD alone", async () => {
    const rig = await tracking("stable", { updateStrategy: "digest" }, "stable", ["stable", "other"]);
    await rig.begin();
    const digest = await rig.push("stable", built(1), built(1, { architecture: "arm64" }));
    expect(rig.written()).toBe(`stable@${digest}`);
    expect(rig.registry.requests().filter((line) => line.startsWith(`GET /v2/${rig.path}/manifests`))).toEqual([]);
  });

  test("a tag waits for its minimum age", async () => {
    const rig = await tracking("", { minimumAge: "1h" }, "1.0.0", ["1.1.0"]);
    await rig.begin();
    await rig.engine.pass(HOUR / 2);
    await rig.push("1.2.0");
    expect(rig.written()).toBe("1.0.0");
    await rig.engine.pass(HOUR / 2);
    expect(rig.written()).toBe("1.1.0");
    await rig.engine.pass(HOUR / 2);
    expect(rig.written()).toBe("1.2.0");
  });

  test("a push is decided once by each role, takes one trip through sweep, and shows in the status", async () => {
    const decided: string[] = [];
    const counting = (role) => ({
      ...role,
      decide(...given) {
        decided.push(role.name);
        return role.decide(...given);
      },
    });
    const compile = async (input) => {
      const { rules, ...rest } = await imageUpdateKind.compile(input);
      return { ...rest, rules: rules.map((rule) => ({ ...rule, roles: rule.roles.map(counting) })) };
    };
    const rig = await tracking("", {}, "1.0.0", ["1.0.0"], { kinds: [{ ...imageUpdateKind, compile }] });
    await rig.begin();
    await rig.registry.push(rig.path, "1.1.0");
    const event = pushed(rig.registry.host, rig.path, "1.1.0");
    const { effects } = await rig.engine.api.preview({ files: [], add: true, events: [event] });
    expect(effects).toMatchObject([
      { note: expect.stringContaining(`It commits to the default branch of ${rig.repo.url}`) },
    ]);
    await rig.engine.pass(2000);
    decided.length = 0;
    await rig.push("1.1.0");
    expect([rig.written(), decided]).toEqual(["1.1.0", ["push", "scan", "commit"]]);
    const updated = { recentUpdates: [{ alias: "web", newVersion: "1.1.0", applicationsUpdated: 1 }] };
    expect((await rig.status()).fields).toMatchObject(updated);
    // The write's instance ends once the tag runs, and the scan has kept what it wrote.
    await rig.show(rig.running("1.1.0"));
    expect((await rig.status()).fields).toMatchObject(updated);
  });

  test("a commit is paused with the management cluster, and a dry run shows no update", async () => {
    const rig = await tracking("", {}, "1.0.0", ["1.0.0"]);
    await rig.begin();
    await rig.engine.api.pause({ cluster: "hub" });
    await rig.push("1.1.0");
    expect(rig.written()).toBe("1.0.0");
    await expect(rig.engine.api.retry({ cluster: "local:typo" })).rejects.toThrow("local:typo is no cluster");
    expect((await rig.engine.api.retry({ cluster: "hub" })).message).toContain("Trying again: 1 delivery.");
    await rig.engine.api.resume({ cluster: "hub" });
    await rig.engine.pass(1);
    expect(rig.written()).toBe("1.1.0");

    const dry = await tracking("", {}, "1.0.0", ["1.0.0"], { settings: { ...DEFAULT_SETTINGS, dryRun: true } });
    await dry.begin();
    await dry.push("1.1.0");
    expect([dry.written(), (await dry.status()).fields.recentUpdates]).toEqual(["1.0.0", undefined]);
  });

  test("without a webhook the timer finds a tag, and once it runs Git is left alone", async () => {
    const rig = await tracking("", {}, "1.0.0", ["1.0.0"]);
    await rig.begin();
    await rig.registry.push(rig.path, "1.1.0");
    await rig.show(rig.running("1.0.0", { labels: { touched: "yes" } }));
    await rig.engine.pass(MINUTE);
    expect(rig.written()).toBe("1.0.0");
    await rig.engine.pass(MINUTE);
    expect(rig.written()).toBe("1.1.0");
    await rig.show(rig.running("1.1.0"));
    rig.git.requests.length = 0;
    await rig.engine.pass(10 * MINUTE);
    expect([rig.git.requests, commitsOn(rig.repo)]).toEqual([[], 2]);
  });

  test("an image that cannot be fetched stops the choice, and a deleted tag causes no step back", async () => {
    const days = { a: 1, b: 2, c: 3 };
    const registry = { tags: ["a", "b", "c"], broken: "c" };
    const registries = () => ({
      tags: async () => registry.tags,
      digest: async (_, tag) => tag,
      async builds(_, tag) {
        if (tag === registry.broken) throw new ArtifactError("Unavailable", "it answered 503");
        return [{ os: "linux", architecture: "amd64", variant: "", created: days[tag] }];
      },
    });
    const rig = await tracking("", { updateStrategy: "newest-build" }, "a", [], { registries });
    await rig.begin();
    expect([rig.written(), await rig.troubles()]).toEqual(["a", ["Unavailable: argocd/shop: it answered 503"]]);
    registry.broken = "";
    await rig.engine.pass(MINUTE / 2);
    expect([rig.written(), await rig.troubles()]).toEqual(["c", []]);
    registry.tags = ["a", "b"];
    for (let poll = 0; poll < 2; poll++) await rig.engine.pass(2 * MINUTE);
    expect(rig.written()).toBe("c");
  });

  test("registries.conf gives a prefix its address and its login", async () => {
    const rig = await open({ "web/values.yaml": "image: {tag: v1}\n" }, ["v2"]);
    const { host, username, password } = rig.registry;
    const entry = {
      prefix: "mirror.invalid",
      api_url: `http://${host}`,
      credentials: "secret:argocd/pair#login",
      default: true,
    };
    const documents = [
      configuration({ "registries.conf": JSON.stringify({ registries: [entry] }) }),
      secret("pair", { login: `${username}:${password}` }),
      updater("shop", [{ alias: "web", imageName: `mirror.invalid/${rig.path}` }], {
        ...toGit("helmvalues"),
        commonUpdateSettings: {},
      }),
    ];
    await rig.start(
      documents,
      application("shop", { repoURL: rig.repo.url, path: "web" }, "Helm", [`mirror.invalid/${rig.path}:v1`]),
    );
    expect(rig.repo.read("main", "web/values.yaml")).toBe("image: {tag: v2}\n");
  });

  test.each([
    ["pullsecret:other/pull", "ForeignSecret: web: the Secret other/pull is outside the namespace argocd"],
    ["env:HOME", 'Unsupported: web: credentials from "env:" are not supported'],
    ["ext:/bin/true", 'Unsupported: web: credentials from "ext:" are not supported'],
    ["pullsecret:argocd/absent", "MissingSecret: argocd/shop: the Secret argocd/absent does not exist"],
    [
      "pullsecret:argocd/elsewhere",
      "InvalidField: argocd/shop: the Secret argocd/elsewhere has no login for 127.0.0.1:",
    ],
    ["secret:argocd/elsewhere#login", "ForeignSecret: argocd/shop: the url in the Secret argocd/elsewhere is not at"],
    [
      "secret:argocd/kept#login",
      "ForeignSecret: argocd/shop: registries.conf keeps the Secret kept for another registry",
    ],
    ["secret:argocd/wrong#login", "answered 401 for tags/list; check the name and the pull secret"],
  ])("the pull secret %s opens nothing", async (reference, trouble) => {
    const rig = await tracking("", {}, "1.0.0", ["1.1.0"]);
    const { username, password } = rig.registry;
    const login = `${username}:${password}`;
    const docker = JSON.stringify({ auths: { "127.0.0.1": { username, password } } });
    const documents = [
      secret("elsewhere", { ".dockerconfigjson": docker, login, url: "registry.invalid" }),
      secret("kept", { login }),
      secret("wrong", { login: "me:not-the-password" }),
      configuration({
        "registries.conf": "registries: [{prefix: registry.invalid, credentials: 'secret:argocd/kept#login'}]",
      }),
      updater("shop", [], {}, { useAnnotations: true }),
    ];
    const asks = annotations({ "image-list": `web=${rig.image}`, "pull-secret": reference });
    await rig.start(documents, rig.running("1.0.0", { annotations: asks }));
    expect(await rig.troubles()).toEqual([expect.stringContaining(trouble)]);
    expect(rig.registry.requests().filter((line) => line.includes(`/${rig.path}/`))).toEqual([]);
  });
});
