// The records of the agents that dial the hub. A cluster goes by its name here, since that is what an agent knows.
import type { Holder } from "../../model/agent.ts";
import { hashOf } from "../../model/hash.ts";
import type { Key } from "../../model/store.ts";
import type { Codec } from "./codec.ts";
import { Table } from "./table.ts";

/** Keys and tokens are random, and only their hashes are stored. */
export interface AgentKey {
  cluster: string;
  keyId: string | undefined;
  /** The join token that has not been used yet. */
  invitation: { hash: string; expiresAt: number } | undefined;
  /** The latest last. */
  revoked: string[];
}

/** Written when an agent connects or disconnects, so a replica that was killed stays listed. */
export interface Holding {
  cluster: string;
  holders: Holder[];
  leftAt: number;
  /** The last connection ended because its replica stopped. */
  dropped: boolean;
}

export const AGENT_PARTITIONS = { agentKeys: "agent-key", holdings: "holding" } as const;

export const AGENT_KEYS = {
  agentKey: (cluster: string): Key => ({ partition: AGENT_PARTITIONS.agentKeys, id: hashOf(cluster) }),
  holding: (cluster: string): Key => ({ partition: AGENT_PARTITIONS.holdings, id: hashOf(cluster) }),
  /** Written whenever a key ends, so that a holder need poll only this row. */
  endedKey: { partition: "ended-key", id: "latest" },
} as const;

export interface AgentTables {
  agentKeys: Table<AgentKey>;
  holdings: Table<Holding>;
  endedKey: Table<{ cluster: string }>;
}

export function createAgentTables(codec: Codec): AgentTables {
  return {
    agentKeys: new Table(codec, ({ cluster }) => AGENT_KEYS.agentKey(cluster)),
    holdings: new Table(codec, ({ cluster }) => AGENT_KEYS.holding(cluster)),
    endedKey: new Table(codec, () => AGENT_KEYS.endedKey),
  };
}
