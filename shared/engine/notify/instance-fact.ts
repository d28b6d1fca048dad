// What there is to tell of an instance. Nothing here reads or writes anything.

import { EXPIRED, IN_GRACE } from "../../model/decision.ts";
import { hashOf } from "../../model/hash.ts";
import { textWithoutHidden } from "../../model/hidden.ts";
import type { NoticeCluster, NoticeData, NoticeReason } from "../../model/notification.ts";
import { objectKey } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { hasSeen } from "../catalog/retargeting.ts";
import type { Outbox } from "../store/outbox.ts";
import type { Delivery, Instance } from "../store/records.ts";
import { isNeverReady } from "../store/stuck-index.ts";
import { awaitsRemoval, isGone, versionOfDelivery } from "./delivery-news.ts";
import { heardRule } from "./hearing.ts";
import type { Fact } from "./outbox.ts";

const LEFT = { code: "Left", message: "its objects stay in the cluster, without fairlead's marks" };

/** An instance with its deliveries, as one Notification looks at it. */
export interface Sight {
  catalog: Catalog;
  instance: Instance;
  deliveries: Delivery[];
  /** An edit has yet to reach some of the deliveries. */
  isBehind: boolean;
  last: Outbox["last"] | undefined;
  /** The catalog with which the Notification came. */
  since: number;
  stuckAfterMs: number;
  now: number;
}

export interface Found {
  fact: Fact | undefined;
  /** When the instance will count as stuck, if nothing changes. */
  stuckAt: number | undefined;
  /** Some delivery is under way, and may end without any news of its own. */
  isInFlux: boolean;
}

/** The deliveries that have to do with what the instance wants now. */
interface Concerned {
  /** Those that have seen the instance's generation, and lead to a target or have just left one. */
  current: Delivery[];
  /** The targets whose delivery has not, and the clusters that are yet to be left. */
  unheard: string[];
}

export function factOfInstance(sight: Sight): Found {
  const { instance, isBehind, stuckAfterMs, now } = sight;
  const concerned = concernedBy(instance, sight.deliveries);
  const { current, unheard } = concerned;
  const isInFlux = isBehind || unheard.length > 0 || current.some(({ status }) => status === "pending");
  const own = instance.status === "waiting" ? instance.waitingSince : undefined;
  const waits = [own, ...current.map(({ news }) => news?.waitingSince)];
  const waitingSince = waits.reduce<number>((first, each) => Math.min(first, each ?? first), Infinity);
  const stuckAt = waitingSince + stuckAfterMs;

  const verdict =
    failure(sight, concerned) ??
    (isBehind
      ? undefined
      : (readiness(sight, concerned) ?? withdrawal(sight, concerned) ?? recovery(sight, concerned))) ??
    (stuckAt <= now ? stuck(sight, concerned) : undefined);
  const fact = verdict && {
    type: verdict.type,
    version: hashOf(verdict.version),
    isPast: verdict.catalog < sight.since,
    subject: instance.identity.subject,
    data: dataOf(sight, concerned, verdict.type),
  };
  return { fact, stuckAt: stuckAt > now && stuckAt < Infinity ? stuckAt : undefined, isInFlux };
}

function concernedBy(instance: Instance, deliveries: Delivery[]): Concerned {
  const unheard = new Set(instance.wanted?.targets);
  const current: Delivery[] = [];
  for (const delivery of deliveries) {
    if (hasSeen(instance, delivery)) {
      if (unheard.delete(delivery.cluster) || delivery.status !== "withdrawn" || !instance.wanted?.targets.length)
        current.push(delivery);
    } else if (delivery.status !== "withdrawn") {
      unheard.add(delivery.cluster);
    } else if (awaitsRemoval(delivery) && !instance.wanted?.targets.length) {
      current.push(delivery);
    }
  }
  return { current, unheard: [...unheard] };
}

/** `catalog` is the one under which it came to be so. */
interface Verdict {
  type: Fact["type"];
  version: unknown[];
  catalog: number;
}

function newest(numbers: (number | undefined)[]): number {
  return numbers.reduce<number>((most, each) => Math.max(most, each ?? 0), 0);
}

function failure({ instance, last }: Sight, { current }: Concerned): Verdict | undefined {
  const { status, order, identity, generation, catalog } = instance;
  // A resource and a group are decided again and again, and their failure is one failure until it ends.
  if (status === "failed") return { type: "instance.failed", version: [identity.ordered && order?.hash], catalog };
  const failed = current.filter((each) => each.status === "failed" || isNeverReady(each));
  // The waits of other clusters are no news beside a failure that is only being tried again.
  const isRetried = last?.type === "instance.failed" && current.some((each) => each.status === "pending");
  if (failed.length === 0 && !(isRetried && last.version === hashOf([generation]))) return undefined;
  return { type: "instance.failed", version: [generation], catalog: newest(failed.map((each) => each.catalog)) };
}

function readiness({ instance }: Sight, { current, unheard }: Concerned): Verdict | undefined {
  const targets = new Set(instance.wanted?.targets);
  // Nobody has asked for objects that were adopted or reclaimed, nor for those that only stay for a grace.
  if (instance.wanted?.kept || instance.reason.code === IN_GRACE) return undefined;
  if (instance.status !== "active" || targets.size === 0 || unheard.some((each) => targets.has(each))) return undefined;
  const wanted = current.filter(({ cluster }) => targets.has(cluster));
  if (!wanted.every(({ status, unready }) => status === "delivered" && !unready)) return undefined;
  return {
    type: "instance.ready",
    version: wanted.map((each) => [each.cluster, versionOfDelivery(each)]),
    catalog: newest(wanted.map(({ news }) => news?.reached?.catalog)),
  };
}

function withdrawal({ instance, catalog, last }: Sight, { current, unheard }: Concerned): Verdict | undefined {
  const { status, wanted, rule } = instance;
  const wantsNothing = status === "deleted" || (status === "active" && wanted?.targets.length === 0);
  if (!wantsNothing || unheard.length > 0 || !current.every(isGone)) return undefined;
  if (heardRule(catalog, rule).ownsNothing) return undefined;
  const verdict = { type: "instance.withdrawn", version: [] } satisfies Partial<Verdict>;
  if (current.length > 0) return { ...verdict, catalog: newest(current.map(({ news }) => news?.reached?.catalog)) };
  // It has had no object to take away. Whoever has been told of it is told of its end.
  return last && status === "deleted" ? { ...verdict, catalog: Infinity } : undefined;
}

/** The end of a trouble that was told, for an instance without targets. Only one that never has objects is then ready. */
function recovery({ instance, catalog, last }: Sight, { current, unheard }: Concerned): Verdict | undefined {
  const { status, wanted, rule } = instance;
  if (last?.type !== "instance.failed" && last?.type !== "instance.stuck") return undefined;
  if (status === "failed" || status === "waiting" || wanted?.targets.length) return undefined;
  if (unheard.length > 0 || !current.every(isGone)) return undefined;
  const isReady = status === "active" && current.length === 0 && heardRule(catalog, rule).ownsNothing;
  return { type: isReady ? "instance.ready" : "mended", version: [], catalog: Infinity };
}

function stuck({ instance }: Sight, { current }: Concerned): Verdict {
  const catalog = newest([instance.catalog, ...current.map((each) => each.catalog)]);
  return { type: "instance.stuck", version: [instance.identity.ordered && instance.order?.hash], catalog };
}

export function reasonToTell(reason: Reason | undefined): NoticeReason | null {
  return reason ? { code: reason.code, message: reason.message } : null;
}

function dataOf({ catalog, instance }: Sight, { current, unheard }: Concerned, type: Fact["type"]): NoticeData {
  const { rule, status, reason, wanted } = instance;
  // A cluster that a ready instance is still leaving is not one in which it is ready.
  const targets = new Set(wanted?.targets);
  const clusters =
    type === "instance.ready"
      ? current.filter(({ cluster }) => targets.has(cluster)).map((delivery) => clusterOf(catalog, delivery))
      : [
          ...current.map((delivery) => clusterOf(catalog, delivery)),
          ...unheard.map((key) => ({ name: catalog.nameOf(key), status: "pending", reason: null })),
        ];
  const hasOwnReason = status !== "active" || type === "instance.withdrawn";
  return {
    rule,
    event: eventOf(instance),
    reason: hasOwnReason ? reasonToTell(reason) : null,
    clusters: clusters.sort((a, b) => (a.name < b.name ? -1 : 1)),
  };
}

/** Null where an expiry, an edit, a listing or a poll was the cause. */
function eventOf({ term, input, reason }: Instance): NoticeData["event"] {
  const source = term?.source ?? input?.event.source;
  return !term || term.eventless || reason.code === EXPIRED || !source ? null : { id: term.event.id, source };
}

function clusterOf(catalog: Catalog, delivery: Delivery): NoticeCluster {
  const { cluster, status, reason, unready, hidden, outputs, withdrawal } = delivery;
  const name = catalog.nameOf(cluster);
  if (awaitsRemoval(delivery)) return { name, status: "terminating", reason: whyNotGone(delivery) };
  if (status === "withdrawn") return { name, status, reason: withdrawal === "leave" ? LEFT : null };
  if (status !== "delivered") return { name, status, reason: reasonToTell(reason) };
  if (!unready) return { name, status, reason: null, ...(outputs && { outputs }) };
  const message = `not ready: ${textWithoutHidden(unready.message, hidden)}`;
  return { name, status: "not-ready", reason: { code: reason?.code ?? "NotReadyYet", message } };
}

function whyNotGone({ terminating = [], hidden }: Delivery): NoticeReason {
  const [first, ...others] = terminating.map(objectKey);
  const objects = others.length > 0 ? `${first} and ${others.length} more` : first;
  return {
    code: "Terminating",
    message: textWithoutHidden(`${objects}: deleted, and not known to be gone yet`, hidden),
  };
}
