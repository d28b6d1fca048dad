// What the engine reads from the roles that a rule declares.

import { onceForEach } from "../../helpers/cache.ts";
import type { Cluster } from "../../model/cluster.ts";
import type { CloudEvent } from "../../model/event.ts";
import { RESOURCE_LISTED, resourceChangeOf } from "../../model/event.ts";
import type { Identity } from "../../model/identity.ts";
import type { JsonObject } from "../../model/json.ts";
import type { NamedRole, RoleType } from "../../model/role.ts";
import type { Rule } from "../../model/rule.ts";
import type { OnEvent, OnMembers, OnResource, Subscription, Trigger } from "../../model/trigger.ts";
import type { Input, Instance } from "../store/records.ts";

/** Undefined where the rule is gone, or has no role of the name that the identity was stored with. */
export function roleOf(rule: Rule | undefined, { key: [name] }: Identity): NamedRole | undefined {
  return rule?.roles.find((role) => role.name === name);
}

/** Whether deciding a child again on this input of its parent's could change nothing. */
export function hasActedOn(rule: Rule | undefined, child: Instance, given: Input): boolean {
  const { identity, status, input } = child;
  if (!roleOf(rule, identity)?.restsOnInput || status !== "active" || child.wanted?.kept) return false;
  return input?.fromParent === "wanted" && input.order.hash === given.order.hash && input.secret === given.secret;
}

export function playsOneOf({ key: [name] }: Identity, roles: RoleType<unknown>[]): boolean {
  return roles.some((role) => role.name === name);
}

export function triggersOf<On extends Trigger["on"]>(
  rule: Rule | undefined,
  ...kinds: On[]
): Extract<Trigger, { on: On }>[] {
  const isAsked = (trigger: Trigger): trigger is Extract<Trigger, { on: On }> => kinds.includes(trigger.on as On);
  return rule?.roles.flatMap(({ triggers }) => triggers.filter(isAsked)) ?? [];
}

/** The groups that exist for as long as the rule does. */
export function standingOf(rule: Rule | undefined): Identity[] {
  return triggersOf(rule, "standing", "poll").flatMap(({ identities }) => identities);
}

export interface RoutedSubscription extends Subscription {
  /** The instances that an event of this source concerns. For the end of a listing, they are the groups that waited. */
  route(event: CloudEvent, cluster: Cluster): Identity[];
}

/** What a rule listens to in clusters, once for each source. */
export function subscriptionsOf(rule: Rule | undefined): RoutedSubscription[] {
  return rule ? subscriptionsOfRule(rule) : [];
}

const subscriptionsOfRule = onceForEach((rule: Rule): RoutedSubscription[] => {
  const all = triggersOf(rule, "event", "resource", "members");
  return [...new Set(all.map(({ source }) => source))].map((source): RoutedSubscription => {
    const own = all.filter((trigger) => trigger.source === source);
    const triggers = own.map((trigger) => ({ trigger, keys: new Set(trigger.clusters) }));
    return {
      source,
      clusters: [...new Set(own.flatMap(({ clusters }) => clusters))],
      route: (event, cluster) =>
        triggers.flatMap(({ trigger, keys }) => (keys.has(cluster.key) && routeBy(trigger, event, cluster)) || []),
    };
  });
});

function routeBy(trigger: OnEvent | OnResource | OnMembers, event: CloudEvent, cluster: Cluster): Identity | undefined {
  if (event.type === RESOURCE_LISTED) return trigger.on === "members" ? trigger.groupAt(cluster) : undefined;
  const ref = resourceChangeOf(event)?.ref;
  if (ref) return trigger.on === "resource" ? trigger.route(ref, cluster) : undefined;
  return trigger.on === "event" ? trigger.route(event, cluster) : undefined;
}

/** The state as its role prints it. An instance that was found without a state has nothing to print. */
export function printState(
  rule: Rule | undefined,
  { identity, wanted }: Pick<Instance, "identity" | "wanted">,
  reveal: boolean,
): JsonObject[] {
  if (!wanted || wanted.kept) return [];
  return roleOf(rule, identity)?.print?.(wanted.state, { secret: wanted.secret, reveal }) ?? [];
}
