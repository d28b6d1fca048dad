import { passOn } from "../../helpers/fault.ts";
import { ArtifactError } from "../../model/artifact.ts";
import { ClusterError } from "../../model/cluster.ts";
import type { Destination, Outcome, Work } from "../../model/destination.ts";
import type { Owned } from "../../model/inventory.ts";
import { type Desired, OBJECTS } from "../../model/manifest.ts";
import { isPlatformFault, platformFaultIn } from "../../model/platform-fault.ts";
import { unexpected } from "../../model/problem.ts";
import { RateLimited } from "../../model/registry.ts";
import type { Target } from "../../model/target.ts";
import type { KnownCluster } from "../catalog/cluster-kinds/known.ts";
import type { Revision } from "../catalog/revision.ts";
import { diagnose, reportPlatformFault } from "../clusters/health.ts";
import type { Context } from "../context.ts";
import { mergeInventories, namesOf, remoteDestination } from "./inventory.ts";

/** Hands one piece of work to its destination. Whatever goes wrong there comes back as an outcome, a stop too. */
export async function converge(
  ctx: Context,
  revision: Revision,
  target: Target<KnownCluster>,
  work: Work<unknown>,
): Promise<Outcome> {
  const remote = remoteDestination(ctx, work.effect?.type ?? ("type" in target ? target.type : OBJECTS.type));
  const outcome =
    !remote && "cluster" in target
      ? await convergeCluster(ctx, revision, target.cluster, work as Work<Desired>)
      : await convergeRemote(ctx, remote, work);
  const { reason } = outcome;
  if (reason && isPlatformFault(reason)) await reportPlatformFault(ctx, "deliver", target.key, reason);
  return outcome;
}

async function convergeCluster(
  ctx: Context,
  revision: Revision,
  cluster: KnownCluster,
  work: Work<Desired>,
): Promise<Outcome> {
  let outcome: Outcome;
  try {
    const { destination } = await ctx.connections.get(ctx, revision, cluster);
    outcome = (await destination.converge([work], ctx.signal))[0] as Outcome;
  } catch (error) {
    passOn(error, ctx.signal);
    const unconnected = error instanceof ClusterError;
    outcome = {
      status: unconnected && !isPlatformFault(error) ? "unreachable" : "waiting",
      reason: unconnected
        ? { code: error.code, message: error.message }
        : (platformFaultIn(error)?.reason ?? unexpected(error, work.secret)),
      inventory: mayExist(ctx, work),
      changes: [],
      unanswered: !unconnected,
    };
  }
  if (outcome.status !== "unreachable" || ctx.signal.aborted) return outcome;
  // No probe would bring a directory back.
  if (!ctx.connections.canAsk(cluster)) return { ...outcome, status: "waiting" };
  const { code, message } = await diagnose(ctx, revision, cluster, outcome.reason?.message ?? "no answer");
  return { ...outcome, status: code === "Unreachable" ? "unreachable" : "waiting", reason: { code, message } };
}

/** Nothing probes a target outside the clusters, so each of its deliveries backs off by itself. */
export async function convergeRemote(
  ctx: Context,
  destination: Destination | undefined,
  work: Work<unknown>,
): Promise<Outcome> {
  try {
    if (!destination) throw new ArtifactError("Unavailable", `this fairlead has no destination for ${work.target}`);
    const outcome = await destination.converge(work, ctx.signal);
    return outcome.status === "unreachable" ? { ...outcome, status: "waiting" } : outcome;
  } catch (error) {
    passOn(error, ctx.signal);
    // An unexpected error may quote the credentials that the effect carries.
    const reason =
      error instanceof ArtifactError
        ? { code: error.code, message: error.message }
        : (platformFaultIn(error)?.reason ?? unexpected(error, true));
    const inventory = mayExist(ctx, work);
    const pause = error instanceof RateLimited && { notBefore: error.until };
    return { status: "waiting", reason, inventory, changes: [], unanswered: inventory.length > 0, ...pause };
  }
}

/** The inventory after an attempt of which nothing is known. */
function mayExist(ctx: Context, { inventory, dryRun, effect }: Work<unknown>): Owned[] {
  return mergeInventories(inventory, dryRun ? [] : namesOf(ctx, effect));
}
