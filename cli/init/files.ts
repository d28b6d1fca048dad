// The text of a first rule set.
import { writeYaml } from "../../shared/template/yaml/write.ts";

export interface StarterCluster {
  name: string;
  context: string;
  kubeconfig: string;
  /** The rule delivers to it. */
  selected: boolean;
}

const API_VERSION = "fairlead.dev/v1alpha1";

export function starterFiles(clusters: StarterCluster[], namespace: string): Record<string, string> {
  return {
    "clusters.yaml": clustersFile(clusters),
    "hello.yaml": ruleFile(namespace),
    "hello.test.yaml": testFile(clusters, namespace),
  };
}

function clustersFile(clusters: StarterCluster[]): string {
  const documents = clusters.map(({ name, context, kubeconfig, selected }) =>
    writeYaml({
      apiVersion: API_VERSION,
      kind: "FairleadCluster",
      metadata: { name, labels: { hello: selected ? "enabled" : "disabled" } },
      spec: { kubeconfig: { path: kubeconfig, context } },
    }),
  );
  return `# Rules select clusters by label. The credentials stay in the kubeconfig.\n${documents.join("---\n")}`;
}

function ruleFile(namespace: string): string {
  return `# A hello makes a ConfigMap for its subject, and a goodbye takes it away.
apiVersion: ${API_VERSION}
kind: Automation
metadata: { name: hello }
spec:
  when: { event: { source: greeter, type: hello } }
  until: { event: { source: greeter, type: goodbye } }
  clusters: { matchLabels: { hello: enabled } }
  apply:
    - apiVersion: v1
      kind: ConfigMap
      metadata:
        name: hello-\${{ dnsName(event.subject) }}
        namespace: ${JSON.stringify(namespace)}
      data:
        greeting: Hello, \${{ event.subject }}!
`;
}

function testFile(clusters: StarterCluster[], namespace: string): string {
  const step = (type: string): { event: Record<string, string> } => ({
    event: { source: "greeter", type, subject: "world" },
  });
  const object = {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "hello-world", namespace },
    data: { greeting: "Hello, world!" },
  };
  const objects = clusters
    .filter(({ selected }) => selected)
    .map(({ name }) => ({ cluster: `default/${name}`, object }));
  const tests = {
    "a hello makes a ConfigMap in these clusters alone": { events: [step("hello")], expect: { objects } },
    "a goodbye takes it away": { events: [step("hello"), step("goodbye")], expect: { objects: [] } },
  };
  return Object.entries(tests)
    .map(([name, spec]) => writeYaml({ apiVersion: API_VERSION, kind: "RuleTest", metadata: { name }, spec }))
    .join("---\n");
}
