// A cluster that cannot be dialled runs an agent, which dials the hub: any `fairlead run`.

/** A replica to which a cluster's agent is connected. */
export interface Holder {
  /** Differs for each start of a process. */
  id: string;
  /** The URL at which other replicas and functions reach that replica. */
  address: string;
}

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
  /** The latest to connect comes first. `justLeft` says that a connection ended a moment ago. */
  holdersOf(cluster: string): Promise<{ holders: Holder[]; justLeft: boolean }>;
  clustersHeldBy(holder: Holder): Promise<Set<string>>;
  /** Also has the cluster probed, so that its deliveries go on. */
  noteConnected(cluster: string, holder: Holder): Promise<void>;
  /** Does nothing once `isBack` says that the holder has a new connection. */
  noteDisconnected(cluster: string, holder: Holder, isBack: () => boolean): Promise<void>;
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
