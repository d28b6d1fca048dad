import type { Catalog } from "../engine/catalog/catalog.ts";
import { hasSeen } from "../engine/catalog/retargeting.ts";
import { printState } from "../engine/catalog/roles.ts";
import type { Context } from "../engine/context.ts";
import { isWrite, resultsOf } from "../engine/deliver/results.ts";
import { entryOf } from "../engine/evaluate/journal.ts";
import { refOfInput } from "../engine/evaluate/terms.ts";
import { ownStatuses } from "../engine/own-status/index.ts";
import { shownChanges } from "../engine/reader/secrecy.ts";
import type { Delivery, Instance } from "../engine/store/records.ts";
import { PARTITIONS } from "../engine/store/tables.ts";
import { didYouMean } from "../helpers/suggest.ts";
import { BETWEEN_WINDOWS, IN_GRACE } from "../model/decision.ts";
import type { DeliveryReport, InstanceReport } from "../model/explanation.ts";
import { withoutHidden } from "../model/hidden.ts";
import { isThere } from "../model/inventory.ts";
import { maskObject } from "../model/mask.ts";
import { objectKey } from "../model/objects.ts";
import { OperationError, type Scope } from "../model/operations.ts";
import type { EventRef } from "../model/outcome.ts";
import { isClusterKey } from "../model/target.ts";
import { requestOf } from "./consent.ts";

/** By the code of an active instance's reason. */
const PHASES = new Map<string, InstanceReport["phase"]>([
  [IN_GRACE, "ending"],
  [BETWEEN_WINDOWS, "dormant"],
]);

/** Completes a rule given without its kind, or a cluster given without its namespace. */
export function resolveName(what: string, name: string | undefined, keys: string[]): string | undefined {
  if (name === undefined || keys.includes(name)) return name;
  const [only, ...others] = keys.filter((key) => key.endsWith(`/${name}`));
  if (only && others.length === 0) return only;
  if (only) throw new OperationError("Invalid", `the ${what} "${name}" could be ${[only, ...others].join(" or ")}`);
  const names = name.includes("/") ? keys : keys.map((key) => key.slice(key.indexOf("/") + 1));
  throw new OperationError("NotFound", `there is no ${what} "${name}"${didYouMean(name, names)}`);
}

export function resolveScope(catalog: Catalog, { rule, cluster }: Scope): Scope {
  if (cluster !== undefined && !isClusterKey(cluster))
    throw new OperationError("NotFound", `${cluster} is no cluster: name its rule instead`);
  return {
    rule: resolveName("rule", rule, [...catalog.bindings.keys(), ...catalog.removed.keys()]),
    cluster: resolveName("cluster", cluster, [
      ...new Set([...catalog.clusters.values()].map((known) => known.cluster.name)),
    ]),
  };
}

/** The same for what changes nothing of a rule, where the whole key of a document that is no rule will do too. */
export function resolveShownScope(catalog: Catalog, scope: Scope): Scope {
  if (!ownStatuses(catalog).has(scope.rule ?? "")) return resolveScope(catalog, scope);
  return { ...resolveScope(catalog, { cluster: scope.cluster }), rule: scope.rule };
}

/** A record that has not seen the instance's generation says nothing about it yet. */
export function deliveryReport(delivery: Delivery, instance: Instance | undefined): DeliveryReport {
  const { cluster, status, reason, progress, inventory, hidden, updatedAt, changedAt } = delivery;
  const listed = status === "delivered" ? inventory.filter(isThere) : inventory;
  const objects = withoutHidden(listed.map(objectKey), hidden);
  // A later attempt, such as one that waits for a health check, finds unchanged what an earlier one wrote.
  const written = new Map(
    resultsOf(delivery)[0]
      ?.changes.filter(isWrite)
      .map((change) => [change.object, change]),
  );
  const latest = shownChanges(delivery.changes, hidden);
  const changes = latest.some(isWrite)
    ? latest
    : latest.map((each) => (each.action === "unchanged" && written.get(each.object)) || each);
  const over = status === "withdrawn" && !instance?.wanted?.targets.includes(cluster);
  if (!over && !hasSeen(instance, delivery)) return { cluster, status: "pending", objects, changes: [] };
  const isOfLastAttempt = status === "pending" && !progress;
  const remarks = status === "delivered" ? withoutHidden(remarksOn(delivery), hidden) : [];
  return {
    cluster,
    status,
    reason: isOfLastAttempt ? undefined : reason,
    objects,
    changes,
    updatedAt,
    changedAt,
    ...(remarks.length > 0 && { remarks }),
    ...(delivery.outputs && { outputs: delivery.outputs }),
  };
}

function remarksOn({ unready, inventory }: Delivery): string[] {
  const ceded = inventory.flatMap((line) =>
    line.ceded ? [`${objectKey(line)}: someone else has changed ${line.ceded.join(", ")}, which stays theirs`] : [],
  );
  return [...(unready?.isFinal === false ? [`not ready: ${unready.message}`] : []), ...ceded];
}

export async function instanceReport(ctx: Context, catalog: Catalog, instance: Instance): Promise<InstanceReport> {
  const { rule, id, identity, status, reason, wanted, updatedAt } = instance;
  const deliveries = new Map<string, DeliveryReport>(
    wanted?.targets.map((cluster) => [cluster, { cluster, status: "pending", objects: [], changes: [] }]),
  );
  for await (const { value } of ctx.tables.deliveries.list(PARTITIONS.deliveries(rule), `${id}/`)) {
    deliveries.set(value.cluster, deliveryReport(value, instance));
  }
  const printed = printState(catalog.bindings.get(rule)?.rule, instance, false);
  return {
    rule,
    id,
    subject: identity.subject,
    cluster: identity.cluster,
    status,
    phase: status === "active" ? PHASES.get(reason.code) : undefined,
    reason,
    request: requestOf(instance),
    event: instance.input?.event.id,
    ...(await eventsBehind(ctx, instance)),
    updatedAt,
    profile: printed?.map((object) => withoutHidden(maskObject(object), wanted?.hidden)) ?? [],
    deliveries: [...deliveries.values()],
  };
}

/** A listing or a group makes up events of its own, and the journal forgets, so each is looked up before it is named. */
async function eventsBehind(ctx: Context, instance: Instance): Promise<Pick<InstanceReport, "causedBy" | "stuckOn">> {
  const { status, input, accepted, wanted, term, origin } = instance;
  const ifJournaled = async (event: EventRef | undefined): Promise<EventRef | undefined> =>
    event && (await entryOf(ctx, event)) ? event : undefined;
  if (status === "deleted") return { causedBy: await ifJournaled(term?.eventless ? undefined : term?.event) };
  if (status === "active") return { causedBy: await ifJournaled(input && refOfInput(input)) };
  const earlier = accepted ? refOfInput(accepted) : wanted && origin;
  return { causedBy: await ifJournaled(earlier), stuckOn: await ifJournaled(input && refOfInput(input)) };
}
