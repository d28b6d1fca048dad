// The facts, as the files that a user would write.

import { stringify } from "yaml";
import type { SourceFile } from "../../shared/model/document.ts";
import { type JsonObject, objectAt } from "../../shared/model/json.ts";
import { cluster, clusterProfile, INSTANTIATE, source, TEMPLATE, template, trigger } from "../support/objects.ts";
import { automationOf, capacityLabelOf } from "./automation/document.ts";
import { isAutomation } from "./automation/facts.ts";
import { CLUSTERS, type Cut, type Facts, FIXED, LEVELS, PLANTED, type RuleFacts } from "./facts.ts";
import { updaterOf } from "./images.ts";

const SELECTED = { matchLabels: { selected: "yes" } };
const ACTION = `{{ if eq .CloudEvent.type "delete" }}Delete{{ else if ne .CloudEvent.type "skip" }}Create{{ end }}`;
const AGGREGATE = `function evaluate()
  local wanted = {}
  for _, resource in ipairs(resources) do
    if resource.metadata.labels.wanted == "yes" then table.insert(wanted, resource) end
  end
  return { resources = wanted }
end`;

function secret(name: string, values: Record<string, string>, more: object = {}, metadata: object = {}) {
  const data = Object.fromEntries(Object.entries(values).map(([key, text]) => [key, btoa(text)]));
  return { apiVersion: "v1", kind: "Secret", metadata: { name, namespace: "default", ...metadata }, data, ...more };
}

function fleetRule(kind: string, name: string, spec: object, annotations?: object) {
  const metadata = { name, namespace: "default", annotations };
  return { apiVersion: "capi.weave.works/v1alpha1", kind, metadata, spec: { clusterSelector: SELECTED, ...spec } };
}

type Written = JsonObject & { kind: string; metadata: { name: string } };

export function filesOf({ rules, names, ways, selected, unlisted, managed }: Facts): SourceFile[] {
  const clusters = CLUSTERS.filter((name) => !unlisted.has(name)).map((name) =>
    cluster(
      names[name],
      { kubeconfig: { path: ways[name] }, management: name === "hub", catalog: name === "hub" && managed },
      { name, selected: selected.has(name) ? "yes" : "no", ...capacityLabelOf(rules.find(isAutomation), name) },
    ),
  );
  const written = rules.filter(({ present }) => present && !managed);
  return [
    ...clusters.map((each) => fileOf(each, undefined)),
    ...written.flatMap((rule) => documentsOf(rule).map((each) => fileOf(each, rule.cut))),
  ];
}

function fileOf(document: Written, cut: Cut | undefined): SourceFile {
  const { kind, metadata } = document;
  const text = cut?.kind === kind ? linesOf(document).slice(0, cut.lines).join("\n") : JSON.stringify(document);
  return { path: `/rules/${kind}-${metadata.name}.yaml`, text };
}

/** `policyRefs` come last, so that no cut leaves a rule which delivers its objects elsewhere. */
function linesOf(document: Written): string[] {
  const { policyRefs, ...spec } = objectAt(document, "spec");
  return stringify(policyRefs ? { ...document, spec: { ...spec, policyRefs } } : document)
    .trimEnd()
    .split("\n");
}

/** Not of a resource selector, which would then match what fairlead itself writes. */
export function cutsOf(rule: RuleFacts): Cut[] {
  const documents = ["messages", "resources", "profile"].includes(rule.kind) ? documentsOf(rule) : [];
  return documents
    .filter(({ kind }) => kind !== "EventSource" || rule.kind === "messages")
    .flatMap((document) => linesOf(document).map((_, lines) => ({ kind: document.kind, lines })));
}

export function managedObjectsOf({ rules, managed }: Facts): JsonObject[] {
  return JSON.parse(JSON.stringify(rules.filter(({ present }) => present && managed).flatMap(documentsOf)));
}

/** A stranger's object, in which each subject sets a field of its own and one that they all set. */
export function patchedObject({ name: namespace }: RuleFacts): JsonObject {
  const data = { level: LEVELS.found, theirs: FIXED };
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "patched", namespace }, data };
}

export function syncedSecret({ name, version }: RuleFacts): JsonObject {
  return secret(name, { value: `${PLANTED}${version}` });
}

/** A Deployment, whose rollouts end at once, and the source that it uses. */
export function workloadOf(
  { name: namespace, secret }: RuleFacts,
  name: string,
  revision: number,
): { source: JsonObject; workload: JsonObject } {
  const containers = [{ name: "app", image: "app", envFrom: [{ [secret ? "secretRef" : "configMapRef"]: { name } }] }];
  const data = { value: btoa(`${secret ? PLANTED : "v"}${revision}`) };
  return {
    source: { apiVersion: "v1", kind: secret ? "Secret" : "ConfigMap", metadata: { name, namespace }, data },
    workload: {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name, namespace, generation: 1, annotations: { "reloader.stakater.com/auto": "true" } },
      spec: { replicas: 1, template: { spec: { containers } } },
      status: { observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 },
    },
  };
}

/** A branch's files. Without a value, it aims at a namespace that is not its own. */
export function branchFiles(name: string, value: string | null): Record<string, string> {
  const metadata = { name, ...(value === null && { namespace: "default" }) };
  const data = { value, version: "{{ .Args.version }}" };
  return { "deploy/all.json": JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata, data }) };
}

function documentsOf(rule: RuleFacts): Written[] {
  const { name, kind, grouped } = rule;
  if (isAutomation(rule)) return [automationOf(rule)];
  if (kind === "bootstrap") {
    const spec = { restartPolicy: "Never", containers: [{ name: "main", image: `setup:${rule.version}` }] };
    const jobTemplate = { generateName: "setup-", spec, ...(rule.ttl && { ttlSecondsAfterFinished: 30 }) };
    return [fleetRule("ClusterBootstrapConfig", name, { jobTemplate })];
  }
  if (kind === "images") return [updaterOf(rule)];
  if (kind === "reload") {
    const spec = {
      clusterSelector: { matchLabels: { name: "a" } },
      namespaces: [name],
      workloads: ["Deployment"],
      debounce: `${rule.version}s`,
      strategy: grouped ? "annotations" : "env-vars",
    };
    return [{ ...fleetRule("Reload", name, spec), apiVersion: "fairlead.dev/v1alpha1" }];
  }
  if (kind === "sync") {
    const annotations = {
      "fairlead.dev/remove-copies": "true",
      ...(grouped && { "fairlead.dev/namespace-selector": "team=yes" }),
    };
    const sync = fleetRule(
      "SecretSync",
      name,
      { secretRef: { name }, ...(!grouped && { targetNamespace: "x" }) },
      annotations,
    );
    return rule.live || rule.template !== "sound" ? [sync] : [sync, syncedSecret(rule)];
  }
  const syncMode = rule.drift ? "ContinuousWithDriftDetection" : "Continuous";
  if (kind === "profile") {
    const spec = {
      clusterSelector: SELECTED,
      syncMode,
      maxUpdate: rule.gradual ? 1 : undefined,
      dependsOn: rule.needs && [rule.needs],
    };
    return [
      clusterProfile(name, spec),
      ...(rule.template === "missing" ? [] : [template(name, textOf(rule), TEMPLATE)]),
    ];
  }
  if (kind === "branches") {
    const spec = {
      repository: { url: `https://git.example/${name}`, interval: "10m", host: "gitea" },
      refPattern: "[xyz]",
      destinationClusterSelector: SELECTED,
      path: "deploy",
      templated: true,
      policyRefs: [{ kind: "ConfigMap", name }],
      args: { version: `t${rule.version}` },
      config: rule.live ? {} : undefined,
      syncMode,
      ttl: rule.ttl ? "4m" : undefined,
      commitStatus: rule.reports ? {} : undefined,
    };
    const environment = { apiVersion: "fairlead.dev/v1alpha1", kind: "BranchEnvironment", metadata: { name }, spec };
    return [environment, ...(rule.template === "missing" ? [] : [template(name, textOf(rule))])];
  }

  const hidden = kind === "messages" && rule.secret;
  const selector = {
    group: "",
    version: "v1",
    kind: rule.secret ? "Secret" : "ConfigMap",
    namespace: `${name}-in`,
    ...(!rule.aggregated && { labelFilters: [{ key: "wanted", operation: "Equal", value: "yes" }] }),
  };
  const spec = {
    sourceClusterSelector: { matchLabels: { name: "a" } },
    ...(rule.fansOut && { destinationClusterSelector: SELECTED }),
    oneForEvent: !grouped,
    cloudEventAction: kind === "messages" ? ACTION : undefined,
    syncMode,
    tier: rule.rival === "wins" ? 50 : undefined,
    policyRefs: [{ kind: hidden ? "Secret" : "ConfigMap", namespace: "default", name }],
  };
  const holder = hidden
    ? secret(
        name,
        { text: textOf(rule) },
        { type: "addons.projectsveltos.io/cluster-profile" },
        { annotations: INSTANTIATE },
      )
    : template(name, textOf(rule));
  const aggregatedSelection = rule.aggregated ? AGGREGATE : undefined;
  const watching = { collectResources: true, resourceSelectors: [selector], aggregatedSelection };
  return [
    kind === "messages" ? source(name) : source(name, watching),
    trigger(name, spec, { "fairlead.dev/ttl": rule.ttl ? "4m" : undefined, "fairlead.dev/existing": rule.existing }),
    ...(rule.template === "missing" ? [] : [holder]),
  ];
}

function textOf({ home, existing, kind, grouped, extra, shares, version, secret, template }: RuleFacts): string {
  const one = kind === "messages" ? ".CloudEvent" : ".Resource";
  const item = grouped ? "" : one;
  const named = `{{ ${item}${kind === "messages" ? ".subject" : ".metadata.name"} }}`;
  const subject = { profile: "x", branches: "{{ .Ref }}" }[kind] ?? named;
  const namespace = kind === "branches" ? "{{ .Namespace }}" : home;
  const configMap = (called: string, ...data: string[]): string =>
    `---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  namespace: ${namespace}\n  name: ${called}\ndata:\n  ${data.join("\n  ")}\n`;
  const edition = `version: ${kind === "messages" && secret ? PLANTED : "t"}${version}`;
  const patch = configMap("patched", `of-${subject}: {{ ${item}.data.value }}`, `level: ${LEVELS.raised}`);
  const whole =
    (kind === "branches"
      ? ""
      : configMap(subject, `value: ${kind === "profile" ? FIXED : `{{ ${item}.data.value }}`}`, edition)) +
    (extra ? configMap(`${subject}-extra`, edition) : "");
  const own = existing === "Patch" ? patch : whole;
  return [
    template === "failing" ? '{{ fail "this template is broken" }}\n' : "",
    grouped ? `{{ range ${one}s }}\n${own}{{ end }}\n` : own,
    shares ? configMap("shared", edition) : "",
  ].join("");
}
