import type { Decision } from "../../model/decision.ts";
import { hashOf } from "../../model/hash.ts";
import type { Identity } from "../../model/identity.ts";
import type { Reader } from "../../model/reader.ts";
import type { Rule } from "../../model/rule.ts";
import { explainWorkload } from "./explain.ts";
import { type Policy, unlessSelected } from "./policy.ts";
import { renderRestart } from "./render.ts";
import { decideReport, renderReport } from "./reports.ts";
import { decideWorkload } from "./restart.ts";
import { reloadSchema } from "./schema.ts";
import { watchedBy } from "./scope.ts";
import { decideSource, decideStart, route, startIdentity } from "./source.ts";
import { REPORT, SOURCE, START, WORKLOAD } from "./state.ts";

export function ruleOf(policy: Policy, ...furtherInputs: unknown[]): Rule {
  const { key, spec } = policy;
  const watched = watchedBy(policy);
  const clusters = [...policy.clusters];
  const lost = ({ identity }: { identity: Identity }, read: Reader): Decision<never> | undefined =>
    unlessSelected(policy, identity.cluster, read);
  return {
    key,
    revision: hashOf([spec, ...furtherInputs]),
    roles: [
      START.implement({
        triggers: [{ on: "standing", identities: spec.onCreate ? clusters.map(startIdentity) : [] }],
        decide: (input, read) => lost(input, read) ?? decideStart(policy, watched, input.previous, read),
      }),
      SOURCE.implement({
        triggers: [
          { on: "resource", source: watched, clusters, route: (ref, cluster) => route(policy, ref, cluster.key) },
        ],
        decide: (input, read) => lost(input, read) ?? decideSource(policy, watched, input, read),
        digestsOnly: true,
      }),
      WORKLOAD.implement({
        triggers: [],
        decide: (input, read) => lost(input, read) ?? decideWorkload(policy, input, read),
        render: ({ state }, read) => renderRestart(policy, state, read),
        digestsOnly: true,
      }),
      REPORT.implement({
        triggers: [],
        decide: (input, read) => lost(input, read) ?? decideReport(policy, input, read),
        render: (input, read) => renderReport(policy, input, read),
        onlyReports: true,
      }),
    ],
    prunePolicy: { withdrawal: "leave", ownsNothing: true },
    describe: { explain: (object, cluster, read) => explainWorkload(policy, watched, object, cluster, read) },
  };
}

/** Restarts the workloads that another rule has delivered to these clusters. `choice` is what chose the clusters. */
export function reloadDelivered(key: string, owner: string, clusters: string[], choice: unknown): Rule {
  const spec = reloadSchema.parse({ clusterSelector: {}, autoReloadAll: true, strategy: "annotations" });
  return ruleOf(
    { key, owner, spec, namespace: "", origin: "cluster", windows: [], clusters: new Set(clusters) },
    choice,
  );
}
