// The way to a cluster through its agent, from any replica or function.
import { Agent } from "node:http";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { type AgentRegistry, agentServer, type Holder } from "../../../model/agent.ts";
import { PlatformFault, platformFaultIn } from "../../../model/platform-fault.ts";
import { messageOf } from "../../../model/problem.ts";
import type { Endpoint } from "../../kubernetes/endpoint.ts";
import { StreamSocket } from "../stream-socket.ts";
import { MOST_STREAMED_BYTES } from "./bounds.ts";
import type { Tunnel, Tunnels } from "./tunnels.ts";

export interface AgentWays {
  registry: AgentRegistry;
  tunnels: Tunnels;
  relayKey: Buffer;
}

const LOOK_AGAIN_MS = 100;
const MOST_LOOKS = 25;
/** The holders that did not answer when they were last dialled. Others are tried before them. */
const silent = new Set<string>();
const MOST_SILENT = 1000;

export async function agentEndpoint(cluster: string, ways: AgentWays): Promise<Endpoint> {
  const key = await ways.registry.keyOf(cluster).catch(asPlatformFault);
  if ("missing" in key) throw new Error(key.missing);
  const { keyId } = key;
  return {
    server: agentServer(keyId),
    pool(options) {
      const pool = new Agent(options);
      pool.createConnection = (_options, created) => {
        dial({ cluster, keyId }, ways).then(
          (stream) => created?.(null, new StreamSocket(stream, MOST_STREAMED_BYTES)),
          (error: Error) => created?.(error, undefined as never),
        );
        return undefined;
      };
      return pool;
    },
    // The agent adds its own credentials.
    headers: async () => ({}),
    refused: () => {},
    doubt: async () => {},
    wasEdited: async () => false,
  };
}

/** Waits a moment for an agent whose connection has only just ended. */
async function dial(
  wanted: Pick<Tunnel, "cluster" | "keyId">,
  { registry, tunnels, relayKey }: AgentWays,
): Promise<Duplex> {
  const { cluster, keyId } = wanted;
  for (let looks = 1; ; looks++) {
    const own = tunnels.open(cluster, keyId);
    if (own) return own;
    const { holders, justLeft } = await registry.holdersOf(cluster).catch(asPlatformFault);
    const others = holders.filter(({ address }) => address !== tunnels.holder.address);
    let failure = "";
    for (const holder of others.sort((a, b) => Number(silent.has(a.id)) - Number(silent.has(b.id)))) {
      try {
        const relayed = await (await import("./relay.ts")).dialRelay(holder.address, relayKey, wanted);
        silent.delete(holder.id);
        if (relayed) return relayed;
      } catch (error) {
        if (platformFaultIn(error)) throw error;
        failure ||= noteSilent(holder, error);
      }
    }
    // A holder that has just lost the connection is still listed, until its write lands.
    const mayBeLeaving = looks === 1 && holders.length > 0 && !failure;
    if (!(justLeft || mayBeLeaving) || looks === MOST_LOOKS) {
      const key = await registry.keyOf(cluster).catch(asPlatformFault);
      throw new Error("missing" in key ? key.missing : `no agent is connected${failure}`);
    }
    await sleep(LOOK_AGAIN_MS);
  }
}

function noteSilent({ id, address }: Holder, error: unknown): string {
  if (silent.size >= MOST_SILENT) silent.clear();
  silent.add(id);
  const cause = (error as NodeJS.ErrnoException).code || messageOf(error);
  return `, unless to the replica at ${address}, which does not answer (${cause})`;
}

function asPlatformFault(error: unknown): never {
  throw new PlatformFault(messageOf(error), { cause: error });
}
