// Many real agents in one process, each with its own key, connection and Kubernetes client.
import { HubAgent } from "../../shared/adapters/agents/cluster/agent.ts";
import { createLog } from "../../shared/system/log.ts";

export interface FleetOptions {
  hub: string;
  kubeconfig: string;
  /** By the cluster's name. */
  tokenFiles: Record<string, string>;
}

process.on("disconnect", () => process.exit());
process.once("message", ({ hub, kubeconfig, tokenFiles }: FleetOptions) => {
  for (const [name, tokenFile] of Object.entries(tokenFiles)) {
    void new HubAgent({
      hub,
      cluster: `default/${name}`,
      credentials: { type: "kubeconfigFile", path: kubeconfig },
      keySecret: { namespace: "default", name },
      tokenFile,
      requestTimeoutMs: 60_000,
      log: createLog("silent"),
    }).run(new AbortController().signal);
  }
});
