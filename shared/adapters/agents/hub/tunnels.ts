import { randomUUID } from "node:crypto";
import type { Duplex } from "node:stream";
import type { Holder } from "../../../model/agent.ts";

/** One agent's connection. */
export interface Tunnel {
  cluster: string;
  keyId: string;
  /** A new stream to the agent. Undefined if the tunnel is closing. */
  open(): Duplex | undefined;
  close(cause: string): void;
}

/** The connections that this process holds. A function holds none. */
export class Tunnels {
  /** Its address is set once the process listens. */
  readonly holder: Holder = { id: randomUUID(), address: "" };
  readonly #byCluster = new Map<string, Tunnel[]>();

  /** The newest first: an older one may be what is left of a connection that broke without a word. */
  of(cluster: string): Tunnel[] {
    return this.#byCluster.get(cluster) ?? [];
  }

  all(): Tunnel[] {
    return [...this.#byCluster.values()].flat();
  }

  /** A new stream to an agent of the cluster that has this key, if one is connected here. */
  open(cluster: string, keyId: string): Duplex | undefined {
    for (const tunnel of this.of(cluster)) {
      const stream = tunnel.keyId === keyId && tunnel.open();
      if (stream) return stream;
    }
    return undefined;
  }

  add(tunnel: Tunnel): void {
    this.#byCluster.set(tunnel.cluster, [tunnel, ...this.of(tunnel.cluster)]);
  }

  remove(tunnel: Tunnel): void {
    const others = this.of(tunnel.cluster).filter((each) => each !== tunnel);
    if (others.length > 0) this.#byCluster.set(tunnel.cluster, others);
    else this.#byCluster.delete(tunnel.cluster);
  }
}
