// Every string of every kind's schema renders template text, refuses it, or is declared to be free text.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { specSchemaOf } from "../../scripts/schemas/editor.ts";
import { CLUSTER_KINDS, CLUSTER_SET } from "../../shared/engine/catalog/clusters.ts";
import { branchOf } from "../../shared/rules/image-update/message.ts";
import { KINDS } from "../../shared/system/kinds.ts";
import { previews } from "../branches/support.ts";
import { conductOf, DOCUMENTS, withValue } from "../profiles/conduct.ts";
import { SETTINGS } from "../profiles/field-samples.ts";
import { steppedEngine } from "../support/engine.ts";
import { ROOT } from "../support/folders.ts";
import { clusterProfile, directory, rule } from "../support/objects.ts";
import { compiled, HUB, planned } from "./support.ts";

const ALL = [...KINDS.flatMap(({ reads }) => reads), ...CLUSTER_KINDS, CLUSTER_SET];
const TEXT = "{{ .x }}";
/** Only running one of these gives the word. */
const WORD = '{{ print "reach" "ed" }}';
const PROBE = '{{ fail (print "reach" "ed") }}';

/** The places where the schema takes a string, with "*" for any index or key. `isKey` is a key of the map there. */
function* placesIn(schema, path = [], field = []) {
  for (const choice of schema.anyOf ?? schema.oneOf ?? []) yield* placesIn(choice, path, field);
  if (schema.anyOf ?? schema.oneOf) return;
  if (!schema.type || [schema.type].flat().includes("string")) yield { path, field, isKey: false };
  if (schema.items) yield* placesIn(schema.items, [...path, 0], [...field, "*"]);
  for (const [name, below] of Object.entries(schema.properties ?? {})) {
    yield* placesIn(below, [...path, name], [...field, name]);
  }
  if (schema.additionalProperties) yield* placesIn(schema.additionalProperties, [...path, "any"], [...field, "*"]);
  if (schema.additionalProperties || !schema.type) yield { path, field, isKey: true };
}

function declares(pattern: string, { field, isKey }): boolean {
  const name = field.join(".");
  return pattern.endsWith("**") ? `${name}.`.startsWith(pattern.slice(0, -2)) : !isKey && name === pattern;
}

describe.each(ALL)("$kind of $apiVersion", (kind) => {
  const { rendered = [], expressions = [], text: free = [] } = kind.templates ?? {};
  // A kind checks its expressions itself, as test/automation/validate.test.ts shows.
  const text = [...free, ...expressions];
  const places = [...placesIn(specSchemaOf(kind))];

  test("declares only fields that it has", () => {
    expect([...rendered, ...text].filter((pattern) => !places.some((place) => declares(pattern, place)))).toEqual([]);
  });

  test("refuses template text in every other string and key, at its place", async () => {
    expect(places.length).toBeGreaterThan(0);
    for (const place of places) {
      const declared = [...rendered, ...text].some((pattern) => declares(pattern, place));
      const written = declared ? `base:${TEXT}` : TEXT;
      const spec = withValue({}, place.isKey ? [...place.path, written] : place.path, place.isKey ? "x" : written);
      const document = { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { name: "x" }, spec };
      const found = (await compiled([document])).problems.filter(({ code }) => code === "NotRendered");
      const location = { file: "/rules/all.yaml", line: 1, column: JSON.stringify(document).indexOf(`"${TEXT}`) + 1 };
      const refusal = { severity: "error", location, message: expect.stringMatching(/^spec\..*; \w/) };
      expect(found, place.field.join(".")).toMatchObject(declared ? [] : [refusal]);
    }
  });
});

/** What is said when a rule with `PROBE` at this path is run. */
const RUNS = {
  EventTrigger: (path) => runProfile(DOCUMENTS.eventtriggers, path),
  ClusterProfile: (path) => runProfile(DOCUMENTS.clusterprofiles, path),
  async ClusterBootstrapConfig(path, isKey) {
    const jobTemplate = { generateName: "job-", spec: { restartPolicy: "Never", containers: [{ name: "c" }] } };
    const plain = { clusterSelector: { matchLabels: { env: "test" } }, jobTemplate };
    const spec = withValue(plain, isKey ? [...path, PROBE] : path, isKey ? "x" : `a${PROBE}`);
    const config = { apiVersion: "capi.weave.works/v1alpha1", kind: "ClusterBootstrapConfig", metadata: { name: "b" } };
    const access = {
      apiVersion: "gitops.weave.works/v1alpha1",
      kind: "GitopsCluster",
      spec: { secretRef: { name: "k" } },
    };
    const member = { ...access, metadata: { name: "edge", namespace: "default", labels: { env: "test" } } };
    const kubeconfig = { apiVersion: "v1", kind: "Secret", metadata: { name: "k" }, stringData: { value: "x" } };
    return (await planned([{ ...config, spec }, member, kubeconfig, HUB], [])).said;
  },
  // These two render only with a Git server or a registry, as test/branches/ and test/images/ have them.
  // Here the field must reach the compiler, which alone knows the data, and the function that names a branch.
  async BranchEnvironment(path) {
    const base = previews("https://git.example/shop.git", {
      helm: { path: "chart" },
      images: [{ image: "a", resultImage: "b" }],
    });
    const { problems } = await compiled([{ ...base, spec: withValue(base.spec, path, "{{ .reached }}") }]);
    return problems.map(({ message }) => message).join();
  },
  ImageUpdater: async () => branchOf(WORD, "argocd", "app", []),
};

async function runProfile(documentsWith, path): Promise<string> {
  const engine = steppedEngine();
  for (const setting of SETTINGS[path[0]] ?? [{}]) {
    const documents = documentsWith(withValue(setting, path, path[0] === "eventSourceName" ? WORD : PROBE));
    const said = JSON.stringify([
      await conductOf(engine, documents),
      (await compiled([...documents, directory("a")])).problems,
    ]);
    if (said.includes("reached")) return said;
  }
  return "";
}

test.each(ALL.filter(({ templates }) => templates?.rendered))(
  "$kind renders each field that it declares",
  async (kind) => {
    const silent = [];
    for (const place of placesIn(specSchemaOf(kind))) {
      if (!kind.templates.rendered.some((pattern) => declares(pattern, place))) continue;
      if (!(await RUNS[kind.kind](place.path, place.isKey)).includes("reached")) silent.push(place.field.join("."));
    }
    expect(silent).toEqual([]);
  },
);

test("the manual's table has each template and each field of free text, and nothing else", () => {
  const page = readFileSync(join(ROOT, "docs/templates.md"), "utf8");
  const rows = page
    .split("## Which fields are templates")[1]
    .split("\n## ")[0]
    .split("\n")
    .filter((line) => line.startsWith("|"));
  const namesIn = (cell: string) => [...cell.matchAll(/`(.+?)`/g)].map(([, name]) => name.replaceAll("[]", ".*"));
  const checks = ["preDeployChecks", "validateHealths", "preDeleteChecks", "postDeleteChecks"].map(
    (list) => `${list}.*`,
  );
  const documented = rows.slice(2).flatMap((row) => {
    const [, kinds, under, fields, are] = row.split("|").map((cell) => cell.trim());
    const prefixes = under ? (under === "Checks" ? checks : namesIn(under)).map((name) => `${name}.`) : [""];
    const names = prefixes.flatMap((prefix) => namesIn(fields).map((field) => prefix + field));
    return kinds
      .split(", ")
      .flatMap((kind) => names.map((name) => `${kind} ${are === "Free text" ? "text" : "rendered"} ${name}`));
  });
  const declared = ALL.flatMap(({ kind, templates }) =>
    ["rendered", "text"].flatMap((how) => (templates?.[how] ?? []).map((name) => `${kind} ${how} ${name}`)),
  );
  expect(documented.sort()).toEqual([...new Set(declared)].sort());
});

const SUBJECT = "{{ .CloudEvent.subject }}";
const updater = (branch: string) => ({
  apiVersion: "argocd-image-updater.argoproj.io/v1alpha1",
  kind: "ImageUpdater",
  metadata: { name: "u" },
  spec: { applicationRefs: [{ namePattern: "*", useAnnotations: true }], writeBackConfig: { gitConfig: { branch } } },
});

test.each([
  {
    when: "a selector has it, of which nothing else is said",
    documents: rule("r", { destinationClusterSelector: { matchLabels: { team: SUBJECT } } }),
    said: [/^error NotRendered .*use destinationCluster$/],
  },
  {
    when: "free text looks like one of our templates",
    documents: rule("r", { extraAnnotations: { owner: SUBJECT } }),
    said: [/^warning NotRendered spec.extraAnnotations.owner/],
  },
  {
    when: "free text has another tool's",
    documents: rule("r", { extraAnnotations: { a: "{{ .Data.key }}" } }),
    said: [],
  },
  {
    when: "an unknown field has it",
    documents: rule("r", { newField: { a: SUBJECT } }),
    said: [/^warning UnknownField/],
  },
  {
    when: "a base branch has it",
    documents: [updater("{{ .AppName }}:new"), HUB],
    said: [/^error .*what follows ":"/],
  },
  {
    when: "a profile is not ours",
    documents: [
      {
        ...clusterProfile("p", { dependsOn: [SUBJECT] }),
        metadata: { name: "p", labels: { "eventtrigger.lib.projectsveltos.io/eventtriggername": "t" } },
      },
    ],
    said: [],
  },
])("template text, when $when", async ({ documents, said }) => {
  const { problems } = await compiled([...documents, directory("a")]);
  const lines = problems.map(({ severity, code, message }) => `${severity} ${code} ${message}`);
  expect(lines).toEqual(said.map((pattern) => expect.stringMatching(pattern)));
});
