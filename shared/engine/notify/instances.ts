// Looks at an instance for its Notifications. Each commit and each delivery with news stays due until that has been done.

import type { Catalog } from "../catalog/catalog.ts";
import { fingerprintWithoutAsking } from "../catalog/reads.ts";
import type { Context } from "../context.ts";
import { deliveriesOf } from "../deliver/read.ts";
import { backOff, HOUR_MS } from "../settings.ts";
import type { Delivery, DeliveryRef, Instance, Task } from "../store/records.ts";
import { KEYS } from "../store/tables.ts";
import { addTask, inTurn, type Pace } from "../sweep/tasks.ts";
import { enteredOf, hearersOf, instanceTopic, isReport } from "./hearing.ts";
import { factOfInstance } from "./instance-fact.ts";
import { withoutOthersRules } from "./other-namespaces.ts";
import { tell } from "./outbox.ts";

type InstanceRef = Pick<DeliveryRef, "rule" | "instance">;

/** A look reads all of an instance's deliveries, so during a fan-out the looks take turns. */
const PACE: Pace = { turnMs: 500, restAfter: (tookMs) => 5 * tookMs };

export function isHeard({ catalogs }: Context, rule: string): boolean {
  return hearersOf(catalogs.latest, rule).length > 0;
}

/** Has `sweep` look at the instance. */
export function announceLater(ctx: Context, { rule, instance }: InstanceRef): Promise<void> {
  return addTask(ctx, `announce/${instance}`, { type: "announce", rule, instance });
}

/** Stores the notices that the instance calls for now, and leaves a task for whatever may yet come. */
export async function announceNow(ctx: Context, ref: InstanceRef): Promise<void> {
  if (!isHeard(ctx, ref.rule)) return;
  if ((await look(ctx, ref, ctx.now())) !== undefined) await announceLater(ctx, ref);
}

/** Gives the time at which to look again, if there is one. */
export async function runAnnouncement(ctx: Context, task: Task & InstanceRef): Promise<number | undefined> {
  await ctx.catalogs.reload();
  return inTurn(ctx, task.id, PACE, () => look(ctx, task, task.since));
}

async function look(ctx: Context, { rule, instance: id }: InstanceRef, askedAt: number): Promise<number | undefined> {
  const times: number[] = [];
  for (const notification of hearersOf(await ctx.catalogs.current(), rule)) {
    await tell(ctx, notification, instanceTopic({ rule, instance: id }), async (last) => {
      const instance = (await ctx.tables.instances.get(KEYS.instance(rule, id)))?.value;
      if (!instance) return undefined;
      const deliveries = instance.identity.group ? [] : await deliveriesOf(ctx, instance);
      const catalog = await ctx.catalogs.current(instance.catalog);
      if (isReport(catalog, instance)) return undefined;
      const now = ctx.now();
      const { fact, stuckAt, isInFlux } = factOfInstance({
        catalog,
        instance,
        deliveries,
        isBehind: isBehindAnEdit(ctx, catalog, instance, deliveries),
        last,
        since: enteredOf(catalog, notification.key).catalog,
        stuckAfterMs: notification.stuckAfterMs,
        now,
      });
      if (isInFlux) times.push(backOff(now, askedAt, 1000, HOUR_MS));
      if (stuckAt && notification.types.has("instance.stuck")) times.push(stuckAt);
      return fact && { ...fact, data: withoutOthersRules(fact.data, notification.namespace, ctx.kinds) };
    });
  }
  return times.length > 0 ? Math.min(...times) : undefined;
}

/** Whether some target has yet to be rendered under an edit that another may have. No cluster is asked. */
function isBehindAnEdit(ctx: Context, catalog: Catalog, { rule, wanted }: Instance, deliveries: Delivery[]): boolean {
  if ((wanted?.targets.length ?? 0) < 2) return false;
  const revision = catalog.revisionOf(rule);
  const expected = new Map<string, string>();
  return deliveries.some(({ reads }) =>
    Object.entries(reads).some(([read, fingerprint]) => {
      // Of what only the management cluster knows, all deliveries must at least have read the same.
      if (!expected.has(read)) expected.set(read, fingerprintWithoutAsking(ctx, revision, rule, read) ?? fingerprint);
      return expected.get(read) !== fingerprint;
    }),
  );
}
