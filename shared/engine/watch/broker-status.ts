import { BROKER_URL_ANNOTATION, NOT_READABLE } from "../../model/broker.ts";
import type { Query } from "../../model/cluster.ts";
import { annotationsOf } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { triggersOf } from "../catalog/roles.ts";
import { paceOf } from "../clusters/pace.ts";
import { reportFault } from "../consume.ts";
import type { Context } from "../context.ts";
import type { WatchRef } from "../store/records.ts";
import { KEYS, PARTITIONS } from "../store/tables.ts";

/** Marks a row of the watches table as being about brokers. Its cluster is "" for those of the files. */
const BROKERS: Query = { apiVersion: "", kind: "NATS" };

/** The clusters in which some rule listens for messages. */
export function clustersWithMessages({ listeners, bindings }: Catalog): Set<string> {
  const outside = [...bindings.values()].flatMap(({ rule }) => triggersOf(rule, "outside event"));
  return new Set([
    ...listeners.flatMap(({ source, clusters }) => (source.messages.length > 0 ? [...clusters] : [])),
    ...outside.flatMap(({ brokersIn = [] }) => brokersIn),
  ]);
}

/** Between two reads of a cluster's Secret. */
export function secretIntervalOf(ctx: Context, cluster: string): number {
  const { latest } = ctx.catalogs;
  return (latest ? paceOf(ctx, latest, cluster) : ctx.settings).probeMs;
}

/** For `status`. A trouble with the files' brokers shows under every cluster that their events count for. */
export async function brokerTroubles(
  ctx: Context,
  catalog: Catalog,
): Promise<{ cluster: string; query: string; reason: Reason }[]> {
  const listening = clustersWithMessages(catalog);
  const troubles = [];
  for await (const { value } of ctx.tables.watches.list(PARTITIONS.watches)) {
    const { cluster, query, reason } = value;
    if (!reason || query.apiVersion !== BROKERS.apiVersion) continue;
    if (reason.code === NOT_READABLE && !namesBroker(catalog, cluster)) continue;
    const concerned = cluster ? [cluster].filter((key) => listening.has(key)) : [...listening];
    troubles.push(...concerned.map((key) => ({ cluster: key, query: BROKERS.kind, reason })));
  }
  return troubles;
}

/** Where the Secret cannot be read, the cluster's annotation is the only sign that it has a broker at all. */
function namesBroker({ clusters }: Catalog, key: string): boolean {
  const known = clusters.get(key);
  return Boolean(known && annotationsOf(known.cluster.object)[BROKER_URL_ANNOTATION]);
}

/** What is wrong with the brokers of one Secret. The stored copy expires unless it is renewed. */
export class Troubles {
  readonly #ctx: Context;
  readonly #ref: WatchRef;
  readonly #reasons = new Map<unknown, Reason>();
  #writing: Promise<void> = Promise.resolve();
  /** Whether the store may hold a row of ours. */
  #written = false;

  constructor(ctx: Context, cluster: string | undefined) {
    this.#ctx = ctx;
    this.#ref = { cluster: cluster ?? "", query: BROKERS, purpose: "source" };
  }

  /** Gives whether that is news. */
  set(about: unknown, reason: Reason | undefined): boolean {
    if (this.#reasons.get(about)?.message === reason?.message) return false;
    if (reason) this.#reasons.set(about, reason);
    else this.#reasons.delete(about);
    void this.save();
    return true;
  }

  /** Takes away what a process that was killed has left. */
  reset(): Promise<void> {
    this.#written = true;
    return this.save();
  }

  save(): Promise<void> {
    this.#writing = this.#writing.then(() => this.#write()).catch((error) => reportFault(this.#ctx, "watch", error));
    return this.#writing;
  }

  async #write(): Promise<void> {
    const { tables, settings } = this.#ctx;
    const reasons = [...this.#reasons.values()];
    if (reasons[0]) {
      this.#written = true;
      const reason = { code: reasons[0].code, message: reasons.map(({ message }) => message).join("; ") };
      const expiresAt =
        this.#ctx.now() + 3 * (secretIntervalOf(this.#ctx, this.#ref.cluster) + settings.requestTimeoutMs);
      await tables.watches.set({ ...this.#ref, fingerprint: "", catalog: 0, listedAt: 0, reason }, { expiresAt });
    } else if (this.#written) {
      await tables.watches.remove(KEYS.watch(this.#ref));
      this.#written = false;
    }
  }
}
