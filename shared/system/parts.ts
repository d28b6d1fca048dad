import { AGENT_BOUNDS } from "../adapters/agents/hub/bounds.ts";
import { type AgentWays, agentEndpoint } from "../adapters/agents/hub/endpoint.ts";
import { Tunnels } from "../adapters/agents/hub/tunnels.ts";
import { createArtifacts } from "../adapters/artifacts/index.ts";
import { type AwsLookups, awsEndpointOf, createAwsLookups } from "../adapters/aws/clusters.ts";
import { getJson } from "../adapters/http/get-json.ts";
import { withTimeout } from "../adapters/kubernetes/endpoint.ts";
import { connectDirectory } from "../destinations/directory/index.ts";
import { connectEndpoint, connectKubernetes, type KubernetesOptions } from "../destinations/kubernetes/index.ts";
import { MARKS } from "../destinations/objects/index.ts";
import { storedAnswers } from "../engine/clusters/answers.ts";
import { reportFault } from "../engine/consume.ts";
import type { Context } from "../engine/context.ts";
import { createContext } from "../engine/create-context.ts";
import type { Parts } from "../engine/parts.ts";
import type { Credentials } from "../model/cluster.ts";
import type { Connection } from "../model/connection.ts";
import { createRemotes } from "./destinations.ts";
import { agentWays } from "./hub.ts";
import { KINDS } from "./kinds.ts";

/**
 * The engine with every rule kind and every destination, on the given store and queues. `ownQueues` are their URLs on SQS,
 * and `tunnels` the agents' connections to this process.
 */
export function createEngine(
  parts: Omit<Parts, "kinds" | "connect" | "services" | "destinations" | "marks" | "now">,
  ownQueues: string[] = [],
  tunnels: Tunnels = new Tunnels(),
): Context {
  const { requestTimeoutMs, maxPrograms } = parts.settings;
  const options = { keyring: parts.keyring, requestTimeoutMs, helm: { maxPrograms } };
  const ctx = createContext({
    ...parts,
    kinds: KINDS,
    connect: (credentials) => connect(credentials, options, lookups, agents),
    ...createRemotes({ ownQueues }),
    artifacts: createArtifacts(parts.settings),
    getJson,
    marks: MARKS,
  });
  const lookups = createAwsLookups({
    shared: storedAnswers(ctx),
    onFault: (fault) => reportFault(ctx, "lookup", fault),
  });
  const agents = agentWays(ctx, tunnels);
  return ctx;
}

function connect(
  credentials: Credentials,
  options: KubernetesOptions,
  lookups: AwsLookups,
  agents: AgentWays,
): Connection {
  switch (credentials.type) {
    case "directory":
      return connectDirectory(credentials.path, options);
    case "agent":
      return connectEndpoint(() => agentEndpoint(credentials.cluster, agents), options, AGENT_BOUNDS);
    case "eks":
    case "secretsManager":
      return connectEndpoint(
        withTimeout(() => awsEndpointOf(credentials, lookups)),
        options,
      );
    default:
      return connectKubernetes(credentials, options);
  }
}
