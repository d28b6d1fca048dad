// Every field of upstream's CRDs must change what fairlead does, or be reported as unsupported.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { steppedEngine } from "../support/engine.ts";
import { ROOT, reference } from "../support/folders.ts";
import { conductOf, DOCUMENTS, withValue } from "./conduct.ts";
import { OTHER_VALUES, SETTINGS } from "./field-samples.ts";

const CRDS = reference("upstream/crds");
function* leavesOf(schema, path = []) {
  if (schema.items?.properties) yield* leavesOf(schema.items, [...path, 0]);
  else if (!schema.properties) yield { path, schema };
  else for (const [name, below] of Object.entries(schema.properties)) yield* leavesOf(below, [...path, name]);
}

function valuesFor(path, schema) {
  const byType = { boolean: [true, false], integer: [7], array: [["other"]], object: [{ other: "x" }] };
  const other = OTHER_VALUES[path.at(-1)];
  if (path.join(".") === "resourceSelectors.0.kind") return ["Pod"];
  if (path[0] === "helmCharts" && path.at(-1) === "values") return ["other: x"];
  return other === undefined ? (schema.enum ?? byType[schema.type] ?? ["other"]) : [other];
}

function judge(documentsWith) {
  const engine = steppedEngine();
  const known = new Map();
  const tried = (spec) => {
    const key = JSON.stringify(spec);
    if (!known.has(key)) known.set(key, conductOf(engine, documentsWith(spec)));
    return known.get(key);
  };
  return async (path, values, settings = SETTINGS[path[0]] ?? [{}]) => {
    for (const setting of settings) {
      const before = await tried(setting);
      for (const value of values) {
        const { unsupported, conduct } = await tried(withValue(setting, path, value));
        if (unsupported) return "unsupported";
        if (conduct && before.conduct && conduct !== before.conduct) return "acted on";
      }
    }
    return "ignored";
  };
}

const IDLE = (reference: string) => ["fieldPath", "resourceVersion", "uid"].map((field) => `${reference}.${field}`);
const OF_PROFILES = [
  "helmCharts.options.upgradeOptions.recreate",
  "helmCharts.provenanceVerification",
  "helmCharts.signatureVerification",
  ...IDLE("templateResourceRefs.resource"),
];

describe.skipIf(!CRDS)("upstream's CRDs", () => {
  test.each([
    { group: "config", plural: "clusterprofiles", expected: [...IDLE("clusterRefs"), ...OF_PROFILES] },
    { group: "lib", plural: "eventtriggers", expected: [...IDLE("destinationCluster"), ...OF_PROFILES] },
    { group: "lib", plural: "eventsources", expected: [] },
  ])("each field of $plural is acted on, or reported and documented", async ({ group, plural, expected }) => {
    const { spec } = parse(readFileSync(join(CRDS, `${group}.projectsveltos.io_${plural}.yaml`), "utf8"));
    const { openAPIV3Schema } = spec.versions.find(({ name }) => name === "v1beta1").schema;
    const verdictOn = judge(DOCUMENTS[plural]);
    const found = { "acted on": new Set(), unsupported: new Set(), ignored: new Set() };
    for (const { path, schema } of leavesOf(openAPIV3Schema.properties.spec)) {
      const name = path.filter((step) => step !== 0).join(".");
      found[await verdictOn(path, valuesFor(path, schema))].add(name.replace(/(?<=Verification)\..*/, ""));
    }
    expect([...found.ignored]).toEqual([]);
    expect([...found.unsupported]).toEqual(expected);
    expect(found["acted on"].size).toBeGreaterThan(15);
    const page = readFileSync(join(ROOT, "docs/event-trigger.md"), "utf8").split("## Not supported")[1];
    for (const name of expected) expect(page).toContain(`${name.split(".").at(-1)}\``);
  });
});

test("the walk notices a field that is unknown, and one that is accepted and changes nothing", async () => {
  const verdictOn = judge(DOCUMENTS.eventtriggers);
  expect(await verdictOn(["newField"], [true])).toBe("ignored");
  expect(await verdictOn(["policyRefs", 0, "optional"], [true], SETTINGS.policyRefs.slice(0, 1))).toBe("ignored");
  expect(await verdictOn(["policyRefs", 0, "optional"], [true])).toBe("acted on");
});
