import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../shared/model/limits.ts";
import { compileFiles } from "../../shared/system/files.ts";
import { fairlead } from "../support/fairlead.ts";
import { reference } from "../support/folders.ts";
import { cluster, directory, INSTANTIATE, rule, source, TEMPLATE, template, trigger } from "../support/objects.ts";
import { testFolder } from "../support/scenario.ts";

const [SOURCE, TRIGGER, TEXT] = rule("shop");
const CLUSTER = directory("a");
const CHART = { repositoryURL: "oci://example.com", chartName: "x", releaseName: "x", releaseNamespace: "x" };
const withTrigger = (spec: object, annotations?: object) => [SOURCE, trigger("shop", spec, annotations), TEXT, CLUSTER];
const withTemplate = (text: string, annotations: object = INSTANTIATE) => [
  SOURCE,
  TRIGGER,
  template("shop", text, annotations),
  CLUSTER,
];
const withSelector = (more: object) => [
  source("shop", { resourceSelectors: [{ group: "", version: "v1", kind: "Pod", ...more }] }),
];
const sveltos = (spec: object) => ({
  apiVersion: "lib.projectsveltos.io/v1beta1",
  kind: "SveltosCluster",
  metadata: { name: "a" },
  spec,
});

/** `at` is the text that the line and column must point to. */
test.each([
  { severity: "error", documents: ["a: 1\nb: [\n"], says: "", at: "" },
  { severity: "error", documents: ["replicas: 3\n"], says: "needs an apiVersion and a kind", at: "replicas" },
  { severity: "error", documents: [SOURCE, SOURCE], says: "is already defined at", at: "shop" },
  {
    severity: "error",
    documents: [{ ...SOURCE, kind: "EventSorce" }],
    says: 'did you mean "EventSource"?',
    at: "EventSorce",
  },
  {
    severity: "error",
    documents: [{ ...SOURCE, apiVersion: "lib.projectsveltos.io/v1" }],
    says: "lib.projectsveltos.io/v1beta1",
    at: "lib.",
  },
  {
    severity: "error",
    documents: [source("s", { messagingMatchCriteria: [{ subject: "a(?=b)" }] })],
    says: "messagingMatchCriteria[0].subject",
    at: "",
  },
  {
    severity: "warning",
    documents: [source("s", { messagingMatchCriteria: [{ subject: "a.b" }] })],
    says: "put ^ and $ around it",
    at: "a.b",
  },
  {
    severity: "error",
    documents: withSelector({ evaluate: "function evaluate()\n  return )\nend\n" }),
    says: "evaluate",
    at: "",
  },
  {
    severity: "error",
    documents: withSelector({ evaluateCEL: [{ name: "n", rule: "resource.kind.startWith('a')" }] }),
    says: "startsWith",
    at: "",
  },
  {
    severity: "error",
    documents: withSelector({ labelFilters: [{ key: "a", operation: "Equals" }] }),
    says: 'did you mean "Equal"?',
    at: "Equals",
  },
  {
    severity: "warning",
    documents: withTrigger({ synMode: "OneTime" }),
    says: 'spec.synMode is ignored; did you mean "syncMode"?',
    at: "synMode",
  },
  {
    severity: "error",
    documents: withTrigger({ oneForEvent: "true" }),
    says: "spec.oneForEvent must be true or false",
    at: '"true"',
  },
  {
    severity: "error",
    documents: withTrigger({ cloudEventAction: "create" }),
    says: 'did you mean "Create"?',
    at: "create",
  },
  {
    severity: "error",
    documents: withTrigger({}, { "fairlead.dev/existing": "adopt" }),
    says: "must be Patch or Adopt",
    at: "adopt",
  },
  {
    severity: "warning",
    documents: withTrigger({}, { "fairlead.dev/exsting": "Adopt" }),
    says: 'did you mean "fairlead.dev/existing"?',
    at: "fairlead.dev/exsting",
  },
  {
    severity: "warning",
    documents: withTrigger({ eventSourceName: "shops" }),
    says: 'no EventSource "shops"; did you mean "shop"?',
    at: "shops",
  },
  {
    severity: "warning",
    documents: withTrigger({ helmCharts: [{ ...CHART, provenanceVerification: {} }] }),
    says: "spec.helmCharts[0].provenanceVerification is not supported",
    at: "provenanceVerification",
  },
  {
    severity: "error",
    documents: withTrigger({ helmCharts: [{ ...CHART, repositoryURL: "./charts" }] }),
    says: "spec.helmCharts[0].repositoryURL must be an http://",
    at: "./charts",
  },
  {
    severity: "warning",
    documents: withTrigger({ oneForEvent: false }),
    says: 'exists only with "oneForEvent: true"',
    at: ".CloudEvent",
  },
  {
    severity: "warning",
    documents: [SOURCE, TRIGGER, CLUSTER],
    says: "there is no ConfigMap/default/shop",
    at: "shop",
  },
  { severity: "error", documents: withTemplate("a: b\nc: {{ uper .x }}\n"), says: '"upper"', at: "uper" },
  { severity: "error", documents: withTemplate('a: b\nc: {{ env "HOME" }}\n'), says: "environment", at: "env" },
  {
    severity: "warning",
    documents: withTemplate("a: b\nc: {{ .CloudEvent.Subject }}\n"),
    says: "did you mean .CloudEvent.subject?",
    at: ".CloudEvent",
  },
  {
    severity: "error",
    documents: withTemplate("a: b\nc: {{ .Resource.kind }}\n", {}),
    says: "projectsveltos.io/instantiate",
    at: "{{",
  },
  {
    severity: "error",
    documents: withTemplate("a: b\nc: {{ .Resource.kind }}\n", TEMPLATE),
    says: "projectsveltos.io/instantiate",
    at: ".Resource",
  },
  {
    severity: "error",
    documents: withTemplate("apiVersion: v1\nkind: Namespace\n", {}),
    says: "needs a string in metadata.name",
    at: "",
  },
  {
    severity: "error",
    documents: [cluster("a", { directory: "x", pause: true })],
    says: 'did you mean "paused"?',
    at: "pause",
  },
  {
    severity: "error",
    documents: [cluster("a", { directory: "x", inCluster: true })],
    says: "exactly one of",
    at: "directory",
  },
  {
    severity: "error",
    documents: [cluster("a", { directory: "x" }, { edge: true })],
    says: "metadata.labels.edge must be a string",
    at: "true",
  },
  { severity: "error", documents: [CLUSTER, sveltos({})], says: "the cluster default/a is already defined", at: "a" },
  {
    severity: "error",
    documents: [sveltos({ activeWindow: {} })],
    says: "spec.activeWindow is not supported",
    at: "activeWindow",
  },
])("$severity: $says", async ({ severity, documents, says, at }) => {
  const file = testFolder().write("rules.yaml", documents);
  const { problems } = await compileFiles([file], DEFAULT_LIMITS);
  expect(problems).toMatchObject([{ severity, message: expect.stringContaining(says), location: { file } }]);
  const { line, column } = problems[0].location;
  expect(
    readFileSync(file, "utf8")
      .split("\n")
      [line - 1].substr(column - 1, at.length),
  ).toBe(at);
});

test("validate prints file, line and column, and its exit status tells errors from warnings and wrong usage", async () => {
  const folder = testFolder();
  folder.write("good.yaml", withTrigger({ eventSourceName: "shops" }));
  folder.write("bad.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: x }\ndata:\n  port: 80\n");
  const validate = (...args: string[]) => fairlead(["validate", ...args], { cwd: folder.path });
  expect(await validate("good.yaml")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("Valid: 1 rule, 1 cluster, 1 warning."),
  });
  expect(await validate("bad.yaml")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("bad.yaml:5:9: error: data.port must be a string"),
  });
  expect((await validate(".", "-o", "json")).json()).toMatchObject({ valid: false, rules: ["EventTrigger/shop"] });
  expect(await validate("absent.yaml")).toMatchObject({ status: 1, stdout: expect.stringContaining("no such file") });
  expect([
    (await validate()).status,
    (await validate(".", "--max-nesting", "deep")).status,
    (await fairlead(["vaildate"])).status,
  ]).toEqual([2, 2, 2]);
});

test("a syntax error in a Secret's file quotes none of it", async () => {
  const file = testFolder().write("s.yaml", "apiVersion: v1\nkind: Secret\nstringData:\n  key: *planted-password\n");
  const { status, stdout } = await fairlead(["validate", file]);
  expect([status, stdout.includes("planted")]).toEqual([1, false]);
});

const published = reference("upstream/examples/sveltos");
describe.skipIf(!published)("Sveltos's published rule sets", () => {
  const BROKEN = {
    "network-policy-repo.yaml": [
      /sveltos-service is already defined/,
      /uses \.Resource.*instantiate.*"oneForEvent: true"/,
    ],
    "helm-kyverno.yaml": [/no EventSource "<your eventSource name>"/],
    "nats-single-quotes.yaml": [/sourceClusterSelector is required/, /oneForEvent is not set/],
    "cross-cluster-service-repo.yaml": [/uses \.Resource.*instantiate/],
    "cross-cluster-service-docs.yaml": [
      /v1beta11; did you mean/,
      /spec\.evaluate .*belongs under resourceSelectors/,
      /uses \.Resource.*instantiate/,
    ],
    "ingress-all-services.yaml": [/spec\.evaluate .*belongs under resourceSelectors/, /uses \.Resources.*instantiate/],
    "load-balancer-local.yaml": [/subressources does nothing; did you mean "projectsveltos.io\/subresources"/],
  };

  test.each(published ? readdirSync(published) : [])("%s", async (name) => {
    const file = join(published, name);
    const { problems } = await compileFiles([file], DEFAULT_LIMITS);
    const said = problems.map(({ message }) => message).join("\n");
    for (const fault of BROKEN[name] ?? []) expect(said).toMatch(fault);
    if (name in BROKEN) return;
    expect(problems.filter(({ code }) => !["NoCluster", "Unanchored", "Unsupported"].includes(code))).toEqual([]);
    expect(problems.filter(({ severity }) => severity === "error")).toEqual([]);
    expect(said).not.toMatch(/spec\.(helmCharts|kustomizationRefs|policyRefs).* is not supported/);
  });
});
