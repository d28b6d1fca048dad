// A file that an editor, a copy or a full disk has cut short is often still valid YAML.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { createGit } from "../../shared/adapters/git/index.ts";
import { publishFiles } from "../../shared/engine/catalog/publish.ts";
import { resourceEvent } from "../../shared/model/event.ts";
import { OWNER_ANNOTATION } from "../../shared/model/marks.ts";
import { provide } from "../../shared/model/service.ts";
import { SECRET_STORES } from "../../shared/rules/stored-secret/service.ts";
import { MINUTE, steppedEngine } from "../support/engine.ts";
import { ROOT } from "../support/folders.ts";
import { plainConfigMap } from "../support/objects.ts";
import { remotesWith } from "../support/remotes.ts";
import { startGit } from "../testbed/git.ts";

const read = (...path: string[]) => readFileSync(join(ROOT, ...path), "utf8");
const message = (source: string, type: string, subject: string, data: object) => ({
  specversion: "1.0",
  id: subject,
  source,
  type,
  subject,
  data,
});
const resources = (file: string, cluster: string) =>
  parseAllDocuments(read("events", file)).map((document, index) =>
    resourceEvent(document.toJS(), { id: String(index), source: "test", cluster }),
  );

const git = await startGit();
afterAll(git.stop);
const shop = git.repository("team/shop");
for (const branch of ["main", "testing_cart"]) shop.commit(branch, { "deploy/a.yaml": plainConfigMap("", "a", "one") });

const EVENTS = {
  "user-namespace": [JSON.parse(read("events/login.json"))],
  "copy-secrets": resources("certificate.yaml", "default/hub"),
  "network-policies": resources("tenants.yaml", "default/local"),
  "team-quotas": [message("portal", "example.trial.requested", "blue", { contact: "blue@example.com" })],
  handlebars: [
    message("https://billing.example", "example.subscription.started", "A17", { customer: "a", limits: {} }),
  ],
  hello: [JSON.parse(read("events/login.json"))],
  tenants: [message("portal", "tenant.created", "acme", { region: "eu" })],
  "signed-tenants": [{ ...message("portal", "tenant.created", "acme", { pods: 5 }), channel: "hooks/default/portal" }],
  "temporary-access": [message("approvals", "access.approved", "1", { user: "a", namespace: "shop", duration: "8h" })],
  "namespace-defaults": [
    resourceEvent(
      { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop", labels: { team: "blue" } } },
      { id: "1", source: "test", cluster: "default/local" },
    ),
  ],
  "fleet-secrets": [],
  "branch-previews": [],
  "first-boot": [],
  "rotated-password": [],
};
/** These begin by patching a Deployment, which no directory has. */
const PATCHING = ["office-hours", "remediation", "alert-scaling"];
const OTHERS = readdirSync(join(ROOT, "examples")).filter(
  (example) => !(example in EVENTS) && !PATCHING.includes(example),
);

/** What a cut does has nothing to do with where a value comes from. */
const value = async () => Buffer.from('{"password":"one"}');
const STORE = { fromVault: value, fromSecretsManager: value, ownToken: async () => "a token" };

const filesOf = (example: string) =>
  ["rules.yaml", "clusters.yaml"].map((name) => ({
    path: `/rules/${name}`,
    text: read("examples", example, name).replace("https://git.example/team/shop.git", shop.url),
  }));

/** The files, with one of them cut at a line end, in every way. */
function* cutsOf(whole: ReturnType<typeof filesOf>) {
  for (const file of whole) {
    const lines = file.text.split("\n");
    for (let kept = 0; kept < lines.length; kept++) {
      const files = whole.map((each) => (each === file ? { ...file, text: lines.slice(0, kept).join("\n") } : each));
      yield { files, name: `${file.path}, cut after line ${kept}` };
    }
  }
}

test.each(Object.entries(EVENTS))("no cut of a file of %s empties an instance unasked", async (example, events) => {
  const remotes = { git: createGit() };
  const services = [...remotesWith(remotes).services, provide(SECRET_STORES, () => STORE)];
  const { ctx, handle, pass, files, folder } = steppedEngine(undefined, { ...remotes, services });
  const whole = filesOf(example);
  async function save(saved: typeof whole) {
    await publishFiles(ctx, { files: saved, problems: [] });
    await pass(MINUTE);
  }
  /** A bootstrap Job has no owner, and stands for its instance itself. */
  const instances = () =>
    files().flatMap((file) => {
      const { kind, metadata } = parse(readFileSync(folder.at("out", file), "utf8"));
      const owner = metadata.annotations?.[OWNER_ANNOTATION];
      return owner ? Object.values(JSON.parse(owner).instances).flat() : kind === "Job" ? [file] : [];
    });
  await save(whole);
  if (events.length > 0) await handle(...events);
  await pass(MINUTE);
  const before = [...new Set(instances())];
  expect(before).not.toEqual([]);

  for (const cut of cutsOf(whole)) {
    await save(cut.files);
    expect(instances(), cut.name).toEqual(expect.arrayContaining(before));
    await save(whole);
  }
});

test.each(OTHERS)("the rules of %s own no object that a cut could take", async (example) => {
  const { ctx } = steppedEngine();
  await publishFiles(ctx, { files: filesOf(example), problems: [] });
  const { bindings } = await ctx.catalogs.current();
  expect([...bindings.values()].map(({ rule }) => rule.prunePolicy.ownsNothing)).toEqual([true]);
});
