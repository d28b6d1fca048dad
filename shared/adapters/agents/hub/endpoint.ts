// The way to a cluster through its agent, from any replica or function.
import { Agent } from "node:http";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { type AgentRegistry, agentServer, type Holder, type Holders } from "../../../model/agent.ts";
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
/** By their ids, the holders that did not answer. Others are tried before them, and they are left alone for a while. */
const silent = new Map<string, { triedAt: number; cause: string }>();
const MOST_SILENT = 1000;
const LEFT_ALONE_MS = 2000;

type Wanted = Pick<Tunnel, "cluster" | "keyId">;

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
async function dial(wanted: Wanted, ways: AgentWays): Promise<Duplex> {
  const { registry, tunnels, relayKey } = ways;
  const { cluster, keyId } = wanted;
  for (let looks = 1; ; looks++) {
    const own = tunnels.open(cluster, keyId);
    if (own) return own;
    const found = await registry.holdersOf(cluster).catch(asPlatformFault);
    const others = found.holders.filter(({ address }) => address !== tunnels.holder.address);
    for (const holder of others.sort((a, b) => Number(silent.has(a.id)) - Number(silent.has(b.id)))) {
      const relayed = await through(holder, relayKey, wanted);
      if (relayed) return relayed;
    }
    const key = await registry.keyOf(cluster).catch(asPlatformFault);
    if ("missing" in key) throw new Error(key.missing);
    if (key.keyId !== keyId) throw new Error("an agent has just joined with a new key");
    // A holder that has just lost the connection is still listed, until its write lands.
    const isLeaving =
      found.holders.some(({ id }) => id === tunnels.holder.id) ||
      (looks === 1 && others.some(({ id }) => !silent.has(id)));
    const mayBeBack = found.justLeft || isLeaving;
    if (!mayBeBack || looks === MOST_LOOKS) throw await absence(cluster, found, registry);
    await sleep(LOOK_AGAIN_MS);
  }
}

async function through({ id, address }: Holder, relayKey: Buffer, wanted: Wanted): Promise<Duplex | undefined> {
  const failed = silent.get(id);
  if (failed && performance.now() - failed.triedAt < LEFT_ALONE_MS) return undefined;
  if (failed) failed.triedAt = performance.now();
  try {
    const relayed = await (await import("./relay.ts")).dialRelay(address, relayKey, wanted);
    silent.delete(id);
    return relayed;
  } catch (error) {
    if (platformFaultIn(error)) throw error;
    if (silent.size >= MOST_SILENT) silent.clear();
    silent.set(id, { triedAt: performance.now(), cause: (error as NodeJS.ErrnoException).code || messageOf(error) });
    return undefined;
  }
}

/**
 * That a replica has gone says nothing about the clusters that it held, so at first this is a fault on our side. Otherwise
 * each restart would call a whole fleet unreachable, and have every cluster searched for a restore afterwards.
 */
async function absence(cluster: string, { holders, dropped }: Holders, registry: AgentRegistry): Promise<Error> {
  const mute = holders.find(({ id }) => silent.has(id));
  const replica = mute && `the replica at ${mute.address}, which does not answer (${silent.get(mute.id)?.cause})`;
  if ((dropped || holders.length > 0) && (await registry.isAwaited(cluster).catch(asPlatformFault)))
    return new PlatformFault(
      `its agent was connected to ${replica ?? "a process that no longer holds it"}, and is awaited`,
    );
  return new Error(`no agent is connected${replica ? `, unless to ${replica}` : ""}`);
}

function asPlatformFault(error: unknown): never {
  throw new PlatformFault(messageOf(error), { cause: error });
}
