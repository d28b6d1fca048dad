import type { Catalog } from "../engine/catalog/catalog.ts";
import { subscriptionsOf } from "../engine/catalog/roles.ts";
import type { Context } from "../engine/context.ts";
import { remoteDestination } from "../engine/deliver/inventory.ts";
import { pauseOfRule, whyParked } from "../engine/deliver/parking.ts";
import { type ReconcileRequest, requestFor, requestReconciles } from "../engine/deliver/requests.ts";
import { retryReceiver } from "../engine/notify/send.ts";
import { PARTITIONS } from "../engine/store/tables.ts";
import { addDecision } from "../engine/sweep/tasks.ts";
import { forEach } from "../helpers/concurrency.ts";
import { counted } from "../model/counted.ts";
import type { Done } from "../model/done.ts";
import { NOTIFICATIONS } from "../model/notification.ts";
import type { Scope } from "../model/operations.ts";
import { isSettled } from "../model/status.ts";
import { remoteTarget } from "../model/target.ts";
import { resolveShownScope } from "./reports.ts";

/** How much a retry has set going. `verified` are deliveries that had succeeded. */
type Retried = Record<"instances" | "deliveries" | "verified" | "clusters" | "scripts" | "receivers", number>;

/** Gives scripts their whole limit back, and tries at once whatever has failed or waits. In a named scope it also verifies what was delivered. */
export async function retry(ctx: Context, scope: Scope): Promise<Done> {
  const catalog = await ctx.catalogs.current();
  // The catalog does not list the targets outside the clusters, so only the type in such a key can be checked.
  const target = remoteTarget(scope.cluster ?? "");
  const remote = target && remoteDestination(ctx, target.type) && target.key;
  const { rule: only, cluster = remote } = resolveShownScope(catalog, remote ? { rule: scope.rule } : scope);
  const inScope = (key: string): boolean => cluster === undefined || catalog.nameOf(key) === cluster;
  const rules = [...catalog.bindings.values()].map(({ rule }) => rule).filter(({ key }) => (only ?? key) === key);
  const scripts = new Set(rules.flatMap(subscriptionsOf).map(({ source }) => source.revision));
  const retried: Retried = { instances: 0, deliveries: 0, verified: 0, clusters: 0, scripts: 0, receivers: 0 };
  await ctx.controls.update(({ suspended }) => {
    const left = suspended.filter(
      ({ script, revision }) => only !== undefined && script !== only && !scripts.has(revision),
    );
    retried.scripts = suspended.length - left.length;
    return { suspended: left };
  });
  await forEach(ctx.tables.health.list(PARTITIONS.health), async (health) => {
    const { cluster: key, state } = health.value;
    if ((state === "ready" && !cluster) || !inScope(key)) return;
    if (state !== "ready") retried.clusters++;
    await ctx.tables.health.reschedule(health, { dueAt: ctx.now() });
  });
  // Whoever asks for another try wants to hear if that fails too.
  await forEach(ctx.tables.dropped.list(PARTITIONS.dropped), async (dropped) => {
    const { rule, cluster: key } = dropped.value;
    if ((only ?? rule) === rule && inScope(key)) await ctx.tables.dropped.remove(dropped);
  });

  for (const { key, target: receiver } of NOTIFICATIONS.in(catalog.revision))
    if ((only ?? key) === key && inScope(receiver) && (await retryReceiver(ctx, key))) retried.receivers++;

  const removed = [...catalog.removed.keys()].filter((key) => (only ?? key) === key);
  for (const key of [...rules.map((rule) => rule.key), ...removed]) {
    await forEach(ctx.tables.instances.list(PARTITIONS.instances(key)), async ({ value: { status, identity } }) => {
      if ((status !== "failed" && status !== "waiting") || !inScope(identity.cluster)) return;
      retried.instances++;
      await addDecision(ctx, key, identity);
    });
    async function* requests(): AsyncIterable<ReconcileRequest> {
      for await (const { value } of ctx.tables.deliveries.list(PARTITIONS.deliveries(key))) {
        const wanted = (only ?? cluster) ? value.status !== "withdrawn" : !isSettled(value.status);
        if (!wanted || !(inScope(value.cluster) || inScope(value.sourceCluster ?? value.cluster))) continue;
        retried[isSettled(value.status) ? "verified" : "deliveries"]++;
        yield requestFor(value, "retry");
      }
    }
    await requestReconciles(ctx, requests());
  }
  const { instances, deliveries, verified } = retried;
  const logged = {
    rule: only,
    cluster: catalog.keysOf(cluster ?? "")[0],
    instances,
    deliveries: deliveries + verified,
  };
  ctx.log.info(logged, "retrying");

  const begun = describeRetried(retried);
  const where = [only && ` for ${only}`, cluster && ` in ${cluster}`].filter(Boolean).join("");
  if (!begun) return { result: "nothing", message: `Nothing to try again: nothing has failed or waits${where}.` };
  const pause = await pauseOf(ctx, catalog, { rule: only, cluster });
  return { result: "done", unfinished: true, message: `${begun}${pause ? ` Nothing is written while ${pause}.` : ""}` };
}

function describeRetried({ instances, deliveries, verified, clusters, scripts, receivers }: Retried): string {
  const tried = [
    instances > 0 && counted(instances, "instance"),
    deliveries > 0 && counted(deliveries, "delivery", "deliveries"),
    clusters > 0 && `${counted(clusters, "cluster")} out of reach`,
    receivers > 0 && `the notices for ${counted(receivers, "receiver")}`,
  ].filter(Boolean);
  const sentences = [
    tried.length > 0 && `Trying again: ${tried.join(", ")}.`,
    verified > 0 && `Checking ${counted(verified, "delivery", "deliveries")} that had succeeded.`,
    scripts > 0 && `Gave ${counted(scripts, "script")} the whole time limit back.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

/** The pause that covers all of a scope, if there is such a pause. */
async function pauseOf(
  ctx: Context,
  catalog: Catalog,
  { rule = "", cluster = "" }: Scope,
): Promise<string | undefined> {
  const known = catalog.clusters.get(catalog.keysOf(cluster)[0] ?? "");
  if (!known) return pauseOfRule(ctx, rule);
  const parked = await whyParked(ctx, { rule }, { key: known.cluster.key, cluster: known.cluster });
  return parked?.status === "paused" ? parked.reason?.message : undefined;
}
