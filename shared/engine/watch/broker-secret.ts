import { BROKER_SECRET, BROKER_URL_ANNOTATION, BrokerError, type Brokers, type Feed } from "../../model/broker.ts";
import type { Access, ClusterApi } from "../../model/cluster.ts";
import { type Document, entriesOf } from "../../model/document.ts";
import { annotationsOf, objectKey } from "../../model/objects.ts";
import { isSopsEncrypted, SOPS_FAULT } from "../../model/sops.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { healthOf } from "../clusters/health.ts";
import type { Context } from "../context.ts";

export interface BrokerOptions {
  brokers: Brokers;
  /** An agent's own ways to its clusters, by cluster key. It listens for those clusters only. */
  access?: ReadonlyMap<string, Access>;
}

type Configuration = ReturnType<Brokers["feedsOf"]>;
const NOTHING: Configuration = { feeds: [], warnings: [] };

/** A Service's name, which means another broker, or none, in each cluster. */
const CLUSTER_LOCAL = /\.svc(\.cluster\.local)?\.?$|^(?!localhost$)[^.:]+$/i;

/** The management cluster's own Secret is about that cluster alone, even where a rule has it in the catalog. */
export function secretInFiles({ revision }: Catalog): Document | undefined {
  const document = revision.documents.get(objectKey(BROKER_SECRET));
  return document?.origin === "files" ? document : undefined;
}

/**
 * What a cluster's Secret asks for or, without a cluster, the one in the files. Undefined while the cluster is known
 * to be down. Throws a BrokerError or a ClusterError.
 */
export async function readFeeds(
  ctx: Context,
  cluster: string | undefined,
  { brokers, access: ways }: BrokerOptions,
  signal: AbortSignal,
): Promise<Configuration | undefined> {
  const catalog = await ctx.catalogs.current();
  if (cluster === undefined) {
    const document = secretInFiles(catalog);
    return document ? brokers.feedsOf(textOf(document), undefined) : NOTHING;
  }
  const known = catalog.clusters.get(cluster);
  if (!known || (!ways && (await healthOf(ctx, cluster))?.state === "unreachable")) return undefined;
  const access = ways?.get(cluster) ?? known.cluster.access;
  const { api } = await ctx.connections.get(ctx, known.revision, { ...known.cluster, access });
  const object = await (api as ClusterApi).get(BROKER_SECRET, signal);
  if (!object) return NOTHING;

  const url = String(annotationsOf(known.cluster.object)[BROKER_URL_ANNOTATION] ?? "") || undefined;
  const nowhere = () => ({ file: "", line: 1, column: 1 });
  const found = brokers.feedsOf(
    textOf({ ref: BROKER_SECRET, object, origin: "cluster", locate: nowhere, locateKey: nowhere }),
    url,
  );
  if (url || access.type === "inCluster") return found;
  if (access.type === "agent" && found.feeds.length > 0)
    throw needsUrl("a cluster with an agent may not choose the addresses that fairlead dials");
  refuseLocalNames(found.feeds);
  return found;
}

function textOf(secret: Document): string {
  if (isSopsEncrypted(secret.object)) throw new BrokerError("BrokerMisconfigured", `it ${SOPS_FAULT}`);
  const entry = entriesOf(secret).find(({ key }) => key === BROKER_SECRET.name);
  if (!entry) throw new BrokerError("BrokerMisconfigured", `it has no key "${BROKER_SECRET.name}"`);
  return entry.text;
}

/** From elsewhere, the name could reach the broker of fairlead's own cluster, whose events would count for this one. */
function refuseLocalNames(feeds: Feed[]): void {
  const local = feeds.flatMap(({ servers }) => servers).find(({ host }) => CLUSTER_LOCAL.test(host));
  if (local) throw needsUrl(`${local.host} is a name inside the cluster`);
}

function needsUrl(cause: string): BrokerError {
  const advice = `annotate the cluster with ${BROKER_URL_ANNOTATION}: the URL at which fairlead reaches that broker`;
  return new BrokerError("BrokerMisconfigured", `${cause}; ${advice}`);
}
