// The facts of an Automation, as the document that a user would write.
import { LEVELS } from "../facts.ts";
import type { AutomationRule, WindowFacts } from "./facts.ts";
import { GENERATED_LENGTH } from "./generated.ts";

const VALUE = expression("event.data.value");
const KEY = expression("key");

function expression(source: string): string {
  return `\${{ ${source} }}`;
}

export function automationOf(rule: AutomationRule) {
  const { name, version, extra, template, existing, drift } = rule;
  const { expires, graceMs, window, capacities } = rule.automation;
  const configMap = (called: string, data: object) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: name, name: called },
    data,
  });
  const data = { value: VALUE, version: `t${version}`, password: expression("generated.password") };
  const owning = {
    // No edit of `generate` may touch a value that has been made.
    generate: {
      ...(extra && { another: { length: GENERATED_LENGTH } }),
      password: { length: GENERATED_LENGTH * (1 + (version % 2)) },
    },
    apply: [configMap(KEY, data), ...(extra ? [configMap(`${KEY}-extra`, data)] : [])],
  };
  const patch = configMap("patched", { [`of-${KEY}`]: VALUE, level: LEVELS.raised, newest: VALUE });
  const spec = {
    when: { event: { source: name, type: ["create", "bad", "refused"] } },
    until: {
      event: { source: name, type: "delete" },
      after: expires ? expression("event.data.lasts") : undefined,
      grace: graceMs > 0 ? `${graceMs}ms` : undefined,
    },
    during: window && duringOf(window),
    vars: { edition: template === "failing" ? expression("event.data.absent") : version },
    read: template === "missing" ? { absent: { apiVersion: "v1", kind: "ConfigMap", name: "absent" } } : undefined,
    clusters: { matchLabels: { selected: "yes" }, pick: capacities && "one" },
    drift: drift ? "repair" : "ignore",
    ...(existing === "Patch" ? { apply: [{ patch }] } : owning),
  };
  return { apiVersion: "fairlead.dev/v1alpha1", kind: "Automation", metadata: { name, namespace: "default" }, spec };
}

function duringOf({ usually, minutes, from, to }: WindowFacts) {
  const [first, second] = [from, to].map((each) => `${each} ${minutes} 0 * * *`);
  return usually === "open" ? { start: second, end: first } : { start: first, end: second };
}

export function capacityLabelOf(rule: AutomationRule | undefined, cluster: string): Record<string, string> {
  const capacity = rule?.automation.capacities?.[cluster] ?? Infinity;
  return capacity === Infinity ? {} : { "fairlead.dev/capacity": String(capacity) };
}
