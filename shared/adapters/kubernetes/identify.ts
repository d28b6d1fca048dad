import type { Sighting } from "../../model/cluster.ts";
import { textAt } from "../../model/json.ts";
import { uidOf, versionOf } from "../../model/kubernetes.ts";
import type { Transport } from "./transport.ts";

const NAMESPACES = "/api/v1/namespaces";
/** Longer than any `uid` or `resourceVersion`. Both are stored with each probe. */
const MOST_KEPT = 64;

/** A listing tells where the cluster's storage stands, which a read does not. A role may allow only the read. */
export async function identify(transport: Transport, signal: AbortSignal): Promise<Sighting | undefined> {
  const path = `${NAMESPACES}?fieldSelector=metadata.name%3Dkube-system`;
  const listing = await transport.send({ method: "GET", path, signal });
  if (listing.status === 200) {
    const uid = textAt(listing.body, "items", 0, "metadata", "uid").slice(0, MOST_KEPT);
    const resourceVersion = versionOf(listing.body).slice(0, MOST_KEPT);
    return uid ? { uid, server: listing.server, resourceVersion } : undefined;
  }
  const read = await transport.send({ method: "GET", path: `${NAMESPACES}/kube-system`, signal });
  const uid = read.status === 200 && uidOf(read.body).slice(0, MOST_KEPT);
  return uid ? { uid, server: read.server, resourceVersion: undefined } : undefined;
}
