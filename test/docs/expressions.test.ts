// The tables of docs/expressions.md and the rules of the reference pages, held against what fairlead makes of them.
import { expect, test } from "vitest";
import { loadCatalog, plan } from "../../shared/index.ts";
import { directory } from "../support/objects.ts";
import { testFolder } from "../support/scenario.ts";
import { read, SAMPLES } from "./pages.ts";

/** The first two cells of each row of a section's table, which are code. */
function rowsOf(heading: string): string[][] {
  const [section] = read("docs/expressions.md").split(`\n## ${heading}\n`)[1].split("\n## ");
  return [...section.matchAll(/^\| `(.+?)` +\| `(.+?)` +\|/gm)].map((row) =>
    row.slice(1).map((cell) => cell.replaceAll("\\|", "|")),
  );
}

async function objectsOf(rules: string, type: string, data: object = {}) {
  const catalog = await loadCatalog([testFolder().write("rules.yaml", [rules, directory("stage", { env: "test" })])]);
  const { objects, errors } = await plan(catalog, [
    { specversion: "1.0", id: "1", source: "s", type, subject: "acme", data },
  ]);
  expect(errors).toEqual([]);
  return objects.map(({ object }) => object);
}

const ruleWith = (metadata: string, value = "0") => `apiVersion: fairlead.dev/v1alpha1
kind: Automation
metadata: { name: a }
spec:
  when: { event: { type: a } }
  clusters: { all: true }
  apply:
    - apiVersion: example.com/v1
      kind: Sample
      metadata:
        ${metadata}
      value: ${value}
`;

test.each(rowsOf("Functions"))("%s gives %s", async (expression, result) => {
  const [{ value }] = await objectsOf(ruleWith("name: a", `'\${{ ${expression} }}'`), "a");
  expect(value).toEqual(JSON.parse(result));
});

test.each(rowsOf("Common slips"))("%s is refused, and %s works", async (wrong, right) => {
  await expect(loadCatalog([testFolder().write("rules.yaml", ruleWith(wrong))])).rejects.toThrow();
  expect(await objectsOf(ruleWith(right), "a")).toHaveLength(1);
});

test.each([
  { type: "trial.started", data: {}, kinds: ["Namespace", "Secret"] },
  { type: "release.published", data: { version: "v2", migrate: true }, kinds: ["Deployment", "Deployment", "Job"] },
  { type: "app.configured", data: { replicas: 3 }, kinds: ["ConfigMap"] },
])("the rule for $type gives its objects", async ({ type, data, kinds }) => {
  const { text } = SAMPLES.find((sample) => sample.text.includes(`type: ${type}`));
  expect((await objectsOf(text, type, data)).map(({ kind }) => kind).sort()).toEqual(kinds);
});
