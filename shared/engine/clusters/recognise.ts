// Tells from a probe's answer whether a cluster is still the one that was delivered to, with all that was delivered.

import type { Sighting } from "../../model/cluster.ts";
import { uidOf } from "../../model/kubernetes.ts";
import { distanceBetween } from "../../model/objects.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { KnownCluster } from "../catalog/clusters.ts";
import type { Context } from "../context.ts";
import { observe } from "../management/watches.ts";
import type { Health } from "../store/records.ts";
import { searchInTurn } from "../sweep/reclaim/search.ts";
import { paceOf } from "./pace.ts";
import { noteIdentity, noteRestore } from "./records.ts";

/** A cluster that nobody has asked for so long may have been restored and caught up with itself. */
const LONG_UNSEEN_MS = 10 * 60_000;
/** `etcdutl snapshot restore --bump-revision` is given about a thousand million. No cluster writes at this rate. */
const LEAP = { least: 10_000_000, perMs: 20 };

type Seen = NonNullable<Health["seen"]>;

/**
 * Records a rebuild or a restore, and sets off the work that follows. Gives what the next probe compares with. The
 * caller stores that result last, so that after a crash the next probe repeats all of this.
 */
export async function recognise(
  ctx: Context,
  catalog: Catalog,
  cluster: KnownCluster,
  previous: Health | undefined,
  sighting: Sighting | undefined,
): Promise<Seen> {
  const before = previous?.seen;
  const objectUid = uidOf(cluster.object);
  // An agent that said who it is at every other probe would otherwise be new each time.
  const remembered = cluster.access.type === "agent" ? before?.as : undefined;
  const seen: Seen = { at: ctx.now(), as: sighting ?? remembered, objectUid };
  const isSame = seen.as?.uid === before?.as?.uid;
  if (sighting && (!isSame || sighting.server !== before?.as?.server || objectUid !== before.objectUid)) {
    await noteIdentity(ctx, catalog, cluster.key, { uid: sighting.uid, server: sighting.server, objectUid });
    // The next catalog counts a rebuild, or knows the cluster for one that had left under another name.
    await observe(ctx);
  }
  if (!before) return seen;

  const sign = isSame ? (before.waitingSign ?? signOfRestore(before, seen)) : undefined;
  // No restore that is known explains this sign away, since a second one may have followed it.
  const isRestored = sign !== undefined && (await noteRestore(ctx, cluster.key, sign, Infinity));
  if (sign && !isRestored) seen.waitingSign = sign;
  // A search finds the objects that have come back, and by them a restore that the versions do not show.
  const unseenMs = Math.max(LONG_UNSEEN_MS, 3 * paceOf(ctx, catalog, cluster.key).probeMs);
  const wasAway = previous.state === "unreachable" || seen.at - before.at > unseenMs;
  if (isRestored || wasAway || (sighting && !isSame)) await searchInTurn(ctx, cluster.key);
  return seen;
}

function signOfRestore(before: Seen, now: Seen): string | undefined {
  const [from, to] = [before.as?.resourceVersion, now.as?.resourceVersion];
  const distance = distanceBetween(from, to);
  if (distance < 0) return `its resourceVersion fell from ${from} to ${to}`;
  const leapt = distance > LEAP.least + LEAP.perMs * Math.max(0, now.at - before.at);
  return leapt ? `its resourceVersion leapt from ${from} to ${to}` : undefined;
}
