// The packaged functions, each under AWS's runtime client, against moto and a real API server.

import { readFileSync } from "node:fs";
import { createPublisher } from "../../shared/system/publisher.ts";
import { SECRETS, webhook } from "../../test/hooks/support.ts";
import { buildPackage, type Package } from "../../test/serverless/support/package.ts";
import { deployStack, type Stack } from "../../test/serverless/support/stack.ts";
import { temporaryFolder } from "../../test/support/folders.ts";
import { cluster, event, rule, source, template, trigger } from "../../test/support/objects.ts";
import { startAws, type TestAws } from "../../test/testbed/aws.ts";
import { startClusters, type TestCluster } from "../../test/testbed/clusters.ts";

export const CLUSTERS = 40;
/** Its ConfigMaps are watched in every cluster. */
export const WATCHED_NAMESPACE = "quiet";

/** All the clusters are watched and are one API server. Only the first takes the rule "notes". */
const DOCUMENTS = [
  ...Array.from({ length: CLUSTERS }, (_, index) =>
    cluster(
      `edge-${index}`,
      { kubeconfig: { secretsManager: "edge" } },
      { watched: "yes", env: index === 0 ? "test" : "idle" },
    ),
  ),
  ...rule("notes"),
  webhook("saas"),
  SECRETS,
  source("quiet", {
    resourceSelectors: [{ group: "", version: "v1", kind: "ConfigMap", namespace: WATCHED_NAMESPACE }],
  }),
  trigger("quiet", { sourceClusterSelector: { matchLabels: { watched: "yes" } }, cloudEventAction: undefined }),
  template("quiet", "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {{ .MatchingResource.Name }}\n"),
];

export interface Rig {
  built: Package;
  aws: TestAws;
  edge: TestCluster;
  stack: Stack;
}

/** Gives `work` a stack of its own, whose catalog is published and which has delivered one event. */
export async function withStack(work: (rig: Rig) => Promise<void>): Promise<void> {
  const folder = temporaryFolder();
  const endings: (() => unknown)[] = [folder.remove];
  const kept = <Part extends { stop(): Promise<void> }>(part: Part): Part => {
    endings.unshift(part.stop);
    return part;
  };
  try {
    const built = await buildPackage(folder.at("package"), ["--rules", folder.write("rules.yaml", DOCUMENTS)]);
    const aws = kept(await startAws());
    const { edge } = kept(await startClusters(["edge"])).clusters;
    await aws.createSecret(readFileSync(edge.kubeconfig, "utf8"), "edge");
    const stack = kept(await deployStack(aws, built));

    await stack.run("sweep", 30_000);
    await createPublisher({ url: stack.url, token: stack.tokens.publish }).publish(event("notes", "first"));
    await stack.drain();
    await stack.run("sweep", 30_000);
    await work({ built, aws, edge, stack });
  } finally {
    for (const end of endings) await end();
  }
}
