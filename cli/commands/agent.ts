import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { SecretName } from "../../shared/adapters/agents/cluster/key.ts";
import { isProtected } from "../../shared/adapters/agents/protocol.ts";
import type { Access } from "../../shared/model/cluster.ts";
import type { LogLevel } from "../../shared/system/log.ts";
import { httpUrl } from "../remote.ts";
import { logLevelOption, settingsOf, withSettings } from "../settings.ts";
import { type StateOptions, stateOpener, withStateOptions } from "../state.ts";

interface AgentOptions extends StateOptions {
  cluster: { key: string; context: string | undefined }[];
  kubeconfig?: string;
  hub?: string;
  tokenFile?: string;
  keySecret?: string;
  logLevel: LogLevel;
}

type OwnAccess = Extract<Access, { type: "kubeconfigFile" | "inCluster" }>;

const KEY_SECRET = "fairlead-agent";

function parseHub(text: string): string {
  const url = new URL(httpUrl(text));
  if (!isProtected(url)) throw new InvalidArgumentError("It must start with https://, except for loopback.");
  if (url.username || url.password || url.search || url.hash)
    throw new InvalidArgumentError("It must have no user, password, query or fragment.");
  return text;
}

function parseKeySecret(text: string): string {
  if (/^([a-z0-9][a-z0-9-]*\/)?[a-z0-9][a-z0-9.-]*$/.test(text)) return text;
  throw new InvalidArgumentError("It must be a Secret's NAME or NAMESPACE/NAME.");
}

function parseClusters(text: string, earlier: AgentOptions["cluster"] = []): AgentOptions["cluster"] {
  const given = text.split(",").map((item) => {
    const [, key, context] = /^([^/=]+\/[^/=]+)(?:=(.+))?$/.exec(item) ?? [];
    if (!key) throw new InvalidArgumentError("It must be NAMESPACE/NAME or NAMESPACE/NAME=CONTEXT.");
    return { key, context };
  });
  return [...earlier, ...given];
}

function accessOf(command: Command, { cluster: clusters, kubeconfig }: AgentOptions): Map<string, OwnAccess> {
  if (clusters.length > 1 && clusters.some(({ context }) => !context)) {
    command.error("error: with several clusters, each needs its context: --cluster NAMESPACE/NAME=CONTEXT");
  }
  const ways = clusters.map(({ key, context }): [string, OwnAccess] => {
    if (kubeconfig) return [key, { type: "kubeconfigFile", path: resolve(kubeconfig), ...(context && { context }) }];
    if (context || !process.env.KUBERNETES_SERVICE_HOST) {
      command.error(`error: ${context ? "a context" : "outside a Pod the agent"} needs --kubeconfig`);
    }
    return [key, { type: "inCluster" }];
  });
  return new Map(ways);
}

async function keySecretOf({ keySecret = KEY_SECRET, kubeconfig }: AgentOptions): Promise<SecretName> {
  const [name = KEY_SECRET, namespace] = keySecret.split("/").reverse();
  if (namespace || kubeconfig) return { namespace: namespace ?? "default", name };
  const { SERVICE_ACCOUNT } = await import("../../shared/adapters/kubernetes/credentials.ts");
  return { namespace: readFileSync(`${SERVICE_ACCOUNT}/namespace`, "utf8").trim(), name };
}

async function connectToHub(command: Command, options: AgentOptions, hub: string, stop: AbortSignal): Promise<void> {
  if (options.cluster.length > 1) command.error("error: with --hub, an agent serves one cluster");
  const [[cluster, credentials]] = [...accessOf(command, options)] as [[string, OwnAccess]];
  const { createLog } = await import("../../shared/system/log.ts");
  const { HubAgent } = await import("../../shared/adapters/agents/cluster/agent.ts");
  const { requestTimeoutMs } = settingsOf(command);
  const [keySecret, log] = [await keySecretOf(options), createLog(options.logLevel)];
  await new HubAgent({ hub, cluster, credentials, keySecret, tokenFile: options.tokenFile, requestTimeoutMs, log }).run(
    stop,
  );
}

export function addAgent(program: Command): void {
  const command = program
    .command("agent")
    .description(
      "with --hub, connect a cluster that cannot be dialled; without, watch from close by for a system on AWS",
    )
    .addOption(
      new Option("--hub <url>", "the fairlead that this cluster takes its requests from")
        .env("FAIRLEAD_HUB")
        .argParser(parseHub)
        .conflicts(["database", "table", "eventsQueue", "deliveriesQueue", "inboxQueue", "storeKeySecret"]),
    )
    .addOption(
      new Option("--token-file <file>", "with --hub, holds the join token; needed until the agent has joined").env(
        "FAIRLEAD_TOKEN_FILE",
      ),
    )
    .addOption(
      new Option(
        "--key-secret <[namespace/]name>",
        `with --hub, the Secret for the agent's key; by default ${KEY_SECRET} in the Pod's namespace`,
      )
        .env("FAIRLEAD_KEY_SECRET")
        .argParser(parseKeySecret),
    )
    .addOption(
      new Option("--cluster <namespace/name[=context]>", "a cluster of the catalog; without --hub, it may be repeated")
        .env("FAIRLEAD_CLUSTER")
        .argParser(parseClusters)
        .makeOptionMandatory(),
    )
    .addOption(
      new Option("--kubeconfig <file>", "the way to the clusters; by default the Pod's service account").env(
        "FAIRLEAD_KUBECONFIG",
      ),
    )
    .addOption(logLevelOption());
  withSettings(withStateOptions(command));
  // A state folder belongs to the one process that runs on it, and replicas on a database watch for themselves.
  for (const option of command.options) if (["state", "database"].includes(option.name())) option.hideHelp();

  command.action(async (options: AgentOptions) => {
    const stopping = new AbortController();
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stopping.abort());
    if (options.hub) return connectToHub(command, options, options.hub, stopping.signal);
    if (options.tokenFile || options.keySecret) command.error("error: --token-file and --key-secret need --hub");
    if (!options.table)
      command.error("error: give --hub, or give the stack's --table, its two queues and its --store-key-secret");
    const openState = stateOpener(command, options);
    const access = accessOf(command, options);
    const { createLog } = await import("../../shared/system/log.ts");
    const { runAgent } = await import("../../shared/system/lambda/agent.ts");
    const log = createLog(options.logLevel);
    await runAgent({ access, state: await openState(), settings: settingsOf(command), log }, stopping.signal);
  });
}
