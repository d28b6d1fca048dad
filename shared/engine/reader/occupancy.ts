// The service by which a role learns where there is room. `evaluate/seats.ts` keeps the count.

import { forEach } from "../../helpers/concurrency.ts";
import type { Occupancy } from "../../model/services.ts";
import { listSteady } from "../catalog/steady-rows.ts";
import { healthOf } from "../clusters/health.ts";
import { possibleHeirOf } from "../clusters/heirs.ts";
import { PARTITIONS } from "../store/tables.ts";
import type { Recording } from "./recording.ts";

export async function occupancyOf(recording: Recording, clusters: string[]): Promise<Map<string, Occupancy>> {
  const { ctx, options } = recording;
  const rows = await listSteady(ctx, ctx.tables.seats, PARTITIONS.seats(options.rule));
  const holders = new Map(rows.map(({ value }) => [value.cluster, value.holders]));
  const { pausedClusters } = await ctx.controls.get();
  // Otherwise: (1) a full cluster is renamed with its kubeconfig while it is down; (2) it answers under the new name, which
  // has no seats yet; (3) an instance goes there before the next catalog has joined the two.
  // Test: "a renamed cluster gives no seat before it has been recognised".
  const departed = [...holders.keys()].filter((key) => !options.revision.clusters.has(key));
  const heirs = await Promise.all(departed.map((key) => possibleHeirOf(ctx, options.revision, key)));
  const found = new Map<string, Occupancy>();
  await forEach(clusters, async (key) => {
    const cluster = options.revision.clusters.get(key);
    const taken = holders.get(key)?.filter((holder) => holder !== options.instance).length ?? 0;
    const isUsable = cluster !== undefined && !cluster.paused && !cluster.unready && !pausedClusters.includes(key);
    const isOpen =
      isUsable &&
      !heirs.includes(cluster.name) &&
      (!ctx.connections.canAsk(cluster) || (await healthOf(ctx, key))?.state === "ready");
    recording.seatsSeen.set(key, taken);
    found.set(key, { taken, isOpen });
  });
  return found;
}
