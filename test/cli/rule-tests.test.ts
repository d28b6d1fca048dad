import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fairlead } from "../support/fairlead.ts";
import "../testbed/builders.ts";
import { ROOT } from "../support/folders.ts";
import { directory, rule, source, template, trigger } from "../support/objects.ts";
import { testFolder } from "../support/scenario.ts";

const ruleTest = (spec: object) => ({
  apiVersion: "fairlead.dev/v1alpha1",
  kind: "RuleTest",
  metadata: { name: "case" },
  spec,
});
const step = (subject: string, data: object = { value: "one" }) => ({
  event: { source: "shop", type: "create", subject, data },
});
const configMap = (name: string, data: object) => ({
  object: { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace: "shop" }, data },
});

function run(spec: object, documents: unknown[] = rule("shop"), ...flags: string[]) {
  const folder = testFolder();
  folder.write("rules.yaml", [...documents, directory("a")]);
  folder.write("rules.test.yaml", [ruleTest(spec)]);
  return fairlead(["test", ".", ...flags], { cwd: folder.path });
}

test.each(readdirSync(join(ROOT, "examples")))(
  "the example %s is valid without a warning, and passes its own tests",
  async (name) => {
    const folder = join(ROOT, "examples", name);
    expect((await fairlead(["validate", folder, "-o", "json"])).json().problems).toEqual([]);
    expect(await fairlead(["test", folder])).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/^[1-9]\d* passed, 0 failed$/m),
    });
  },
);

test("a failing test shows each field that differs, what is missing and what is unexpected", async () => {
  const objects = [configMap("x", { value: 1, more: "m" }), configMap("yy", {})];
  const { status, stdout } = await run({
    events: [step("x", { value: "1" }), step("y")],
    expect: { objects, actions: ["Create"] },
  });
  expect(status).toBe(1);
  expect(stdout.split("\n").slice(0, 11)).toEqual([
    "FAIL rules.test.yaml:1:1: case",
    "  the actions differ:",
    "    - Create",
    "    + Create, Create",
    "  ConfigMap/shop/x in default/a differs:",
    "    - data.value: 1",
    '    + data.value: "1"',
    '    - data.more: "m"',
    '  missing: ConfigMap/shop/yy; did you mean "ConfigMap/shop/y"?',
    "  unexpected: ConfigMap/shop/y in default/a",
    "  what happened:",
  ]);
});

test("an error fails a test unless it is expected, and an expected one must come", async () => {
  const statusOf = async (data: object, errors: string[]) =>
    (await run({ events: [step("x", data)], expect: { objects: [], errors } })).status;
  expect([await statusOf({}, []), await statusOf({}, ['"value"']), await statusOf({}, ['"value"', "other"])]).toEqual([
    1, 0, 1,
  ]);
});

test("referenced objects can be given in the test", async () => {
  const [from, when, text] = rule("shop");
  const result = await run(
    { given: [text], events: [step("x")], expect: { objects: [configMap("x", { value: "one" })] } },
    [from, when],
    "-o",
    "json",
  );
  expect(result.json()).toMatchObject({ passed: 1, failed: 0 });
});

test("a diff of a Secret hides both values unless asked", async () => {
  const documents = rule(
    "shop",
    {},
    "{ apiVersion: v1, kind: Secret, metadata: { name: s }, stringData: { key: {{ .CloudEvent.data.value }} } }",
  );
  const spec = {
    events: [step("x")],
    expect: {
      objects: [
        {
          partial: true,
          object: { apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, stringData: { key: "two" } },
        },
      ],
    },
  };
  expect((await run(spec, documents)).stdout).toContain("- data.key: ***\n    + data.key: ***");
  expect((await run(spec, documents, "--show-secrets")).stdout).toContain('+ data.key: "b25l"');
});

test("a failing test hides a name and a key that came from a secret, and shows the values of other objects", async () => {
  const text = `apiVersion: v1
kind: ConfigMap
metadata:
  name: db-{{ randAlpha 16 | lower }}
---
apiVersion: v1
kind: ConfigMap
metadata: { name: keys }
data:
  {{ randAlpha 16 }}: a
---
{ apiVersion: v1, kind: ConfigMap, metadata: { name: quota }, data: { pods: "800" } }`;
  const objects = ["keys", "quota"].map((name) => ({
    object: { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { pods: "500" } },
  }));
  const { stdout } = await run({ events: [step("x")], expect: { objects } }, rule("shop", {}, text));
  expect(stdout).toMatch(/unexpected: ConfigMap\/(default\/)?db-\*\*\* /);
  expect(stdout).toContain("+ data.***: ***");
  expect(stdout).toContain('- data.pods: "500"\n    + data.pods: "800"');
});

test("a misspelt field, broken rules or a folder without tests never pass", async () => {
  expect(await run({ events: [step("x")], expect: { objects: [], erors: ["x"] } })).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('did you mean "errors"?'),
  });
  expect(await run({ events: [step("x")], expect: { objects: [] } }, rule("shop", {}, "{{ end }}"))).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/rules\.yaml:\d+/),
  });
  expect(await fairlead(["test", testFolder().path])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("no RuleTest"),
  });
});

test("an aggregate uses Lua's helpers and modules, and its objects reach the template without loss", async () => {
  const aggregatedSelection = `local json, strings, sprig = require("json"), require("strings"), require("sprig")
function evaluate()
  local object = resources[1]
  object.spec.note = json.encode({ strings.ToUpper(getLabel(object, "team")), sprig.kebabcase("TwoWords"), base64Encode("a") })
  return { resources = { object } }
end`;
  const spec = { ports: [80, null, [443]], none: [], empty: {}, big: 9007199254740993n };
  const resource = {
    apiVersion: "example.com/v1",
    kind: "Widget",
    metadata: { name: "w", labels: { team: "red" } },
    spec,
  };
  const documents = [
    source("shop", {
      collectResources: true,
      aggregatedSelection,
      resourceSelectors: [{ group: "example.com", version: "v1", kind: "Widget" }],
    }),
    trigger("shop"),
    template("shop", "{{ copy .Resource }}"),
  ];
  const object = { ...resource, spec: { ...spec, note: '["RED","two-words","YQ=="]' } };
  const result = await run({ events: [{ resource }], expect: { objects: [{ object }] } }, documents);
  expect(result.stdout).toContain("1 passed, 0 failed");
});
