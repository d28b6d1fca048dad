import { Cache } from "../../helpers/cache.ts";
import { type Cluster, ClusterError, type Credentials } from "../../model/cluster.ts";
import type { Connection } from "../../model/connection.ts";
import { entriesOf } from "../../model/document.ts";
import { hashOf } from "../../model/hash.ts";
import { type ObjectRef, objectKey } from "../../model/objects.ts";
import { isSopsEncrypted, SOPS_FAULT } from "../../model/sops.ts";
import { findObject, LIVE } from "../catalog/reads.ts";
import type { Revision } from "../catalog/revision.ts";
import { notFetched } from "../catalog/stand-ins.ts";
import type { Connections, Context } from "../context.ts";
import type { Parts } from "../parts.ts";

const UNUSED_MS = 3_600_000;

type Missing = { missing: string };

/** Keeps one connection open for each way of reaching a cluster. */
export class ConnectionPool implements Connections {
  readonly #parts: Parts;
  readonly #open = new Map<string, { connection: Connection; usedAt: number }>();
  readonly #lastRead = new Map<string, { credentials: Credentials | Missing; usedAt: number }>();
  #tidiedAt = 0;
  readonly #resolved: Cache<Connection>;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#resolved = new Cache(parts.now, parts.settings.cacheMs);
  }

  canAsk(cluster: Cluster): boolean {
    return this.#parts.connect !== undefined && cluster.access.type !== "directory";
  }

  get(ctx: Context, revision: Revision, cluster: Cluster): Promise<Connection> {
    return this.#resolved.get(`${revision.id} ${cluster.key}`, async () => {
      if (cluster.unready) throw new ClusterError("Unreachable", cluster.unready.message);
      const way = hashOf(cluster.access);
      const credentials = await credentialsOf(ctx, revision, cluster).catch((error: unknown) => {
        // An outage of the management cluster must not cut us off from all the others.
        const last = error instanceof ClusterError && this.#lastRead.get(way);
        if (!last) throw error;
        return last.credentials;
      });
      const usedAt = this.#parts.now();
      this.#lastRead.set(way, { credentials, usedAt });
      if ("missing" in credentials) throw new ClusterError("Unreachable", credentials.missing);
      const key = hashOf(credentials);
      const connection = this.#open.get(key)?.connection ?? this.#parts.connect?.(credentials);
      if (!connection) throw new ClusterError("Unreachable", "fairlead is offline");
      this.#open.set(key, { connection, usedAt });
      if (usedAt - this.#tidiedAt > UNUSED_MS) this.#closeUnused(usedAt);
      return connection;
    });
  }

  close(): void {
    for (const { connection } of this.#open.values()) connection.close();
    this.#open.clear();
  }

  /** Credentials are rotated and clusters leave. A cluster that stays is probed, and so never goes unused. */
  #closeUnused(now: number): void {
    this.#tidiedAt = now;
    const before = now - Math.max(UNUSED_MS, 3 * this.#parts.settings.probeMs, 3 * this.#parts.settings.watchTimeoutMs);
    for (const [way, { usedAt }] of this.#lastRead) if (usedAt < before) this.#lastRead.delete(way);
    for (const [key, { connection, usedAt }] of this.#open)
      if (usedAt < before && this.#open.delete(key)) connection.close();
  }
}

async function credentialsOf(ctx: Context, revision: Revision, { access }: Cluster): Promise<Credentials | Missing> {
  if (access.type !== "kubeconfigSecret") return access;
  const { namespace, key, prefer = [], otherwise } = access;
  const refTo = (name: string): ObjectRef => ({ apiVersion: "v1", kind: "Secret", namespace, name });
  const find = (name: string): ReturnType<typeof findObject> => findObject(ctx, revision, refTo(name));
  const first = await find(access.name);
  const awaited = !first.document && revision.standIns.get(objectKey(refTo(access.name)));
  if (awaited) return { missing: notFetched(awaited).message };
  const { document } = first.document || !otherwise || otherwise === access.name ? first : await find(otherwise);
  const secret = `the kubeconfig Secret ${namespace}/${document?.ref.name ?? access.name}`;
  if (!document) {
    const where = first.fingerprint.startsWith(LIVE) ? "the files or the management cluster" : "the files";
    return { missing: `${secret} is not in ${where}` };
  }
  if (isSopsEncrypted(document.object)) return { missing: `${secret} ${SOPS_FAULT}` };
  const entries = entriesOf(document);
  const entry = key
    ? entries.find((each) => each.key === key)
    : (entries.find((each) => prefer.includes(each.key)) ?? entries[0]);
  return entry
    ? { type: "kubeconfigText", text: entry.text }
    : { missing: `${secret} has no ${key ? `key "${key}"` : "data"}` };
}
