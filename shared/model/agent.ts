// A cluster that cannot be dialled runs an agent, which dials the hub: any `fairlead run`.

/** A replica to which a cluster's agent is connected. */
export interface Holder {
  /** Differs for each start of a process. */
  id: string;
  /** The URL at which other replicas and functions reach that replica. */
  address: string;
}

export interface Holders {
  /** The latest to get a connection comes first. A replica that was killed stays listed. */
  holders: Holder[];
  /** An agent hung up a moment ago. */
  justLeft: boolean;
  /** The last connection ended because its replica stopped. */
  dropped: boolean;
}

/** How a replica stands towards one cluster's agents. */
export type HolderState = "holding" | "left alone" | "stopping";

/** What an agent presents when it dials. */
export interface AgentClaim {
  /** `namespace/name`. */
  cluster: string;
  key: string;
  joinToken: string | undefined;
}

/** With `RevokedKey`, the join token is good and stays unspent, so that the agent can come back with a new key. */
export interface AgentRefusal {
  code: "Unauthorized" | "NotFound" | "RevokedKey" | "Busy" | "Unavailable";
  message: string;
}

/** What the store knows about agents. Clusters go by their names, and a key by its hash, the `keyId`. */
export interface AgentRegistry {
  /** Spends the join token, if that is good, on the claim's key. */
  admit(claim: AgentClaim): Promise<{ keyId: string } | AgentRefusal>;
  keyOf(cluster: string): Promise<{ keyId: string } | { missing: string }>;
  /** The keys of all clusters that the catalog reaches through an agent. */
  keys(): Promise<Map<string, string>>;
  /** Changes whenever a key is revoked or replaced, and with the catalog. */
  keysVersion(): Promise<string>;
  holdersOf(cluster: string): Promise<Holders>;
  /** Whether an agent that has lost its replica may still be on its way to another. */
  isAwaited(cluster: string): Promise<boolean>;
  clustersHeldBy(holder: Holder): Promise<Set<string>>;
  /** Also has the cluster probed, so that its deliveries go on. */
  noteConnected(cluster: string, holder: Holder): Promise<void>;
  /** `stateNow` is asked before each attempt to write. */
  noteDisconnected(cluster: string, holder: Holder, stateNow: () => HolderState): Promise<void>;
}

export interface JoinToken {
  cluster: string;
  token: string;
  expiresAt: number;
}

const SCHEME = "agent://";

/** Stands in a Sighting for the address that such a cluster does not have. */
export function agentServer(keyId: string): string {
  return SCHEME + keyId.slice(0, 32);
}

export function isAgentServer(server: string): boolean {
  return server.startsWith(SCHEME);
}
