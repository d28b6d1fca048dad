// Finds the rules and the instances that an event concerns.

import { didYouMean } from "../../helpers/suggest.ts";
import { type Criteria, compilePattern, explainCriteria, MessageIndex } from "../../match/messaging.ts";
import { attributesOf, type CloudEvent, clusterOf, resourceChangeOf } from "../../model/event.ts";
import type { Miss } from "../../model/explanation.ts";
import type { Identity } from "../../model/identity.ts";
import type { Reason } from "../../model/problem.ts";
import type { Rule } from "../../model/rule.ts";
import type { Source } from "../../model/source.ts";
import type { OnOutsideEvent } from "../../model/trigger.ts";
import { instanceId } from "../store/tables.ts";
import type { KnownCluster } from "./clusters.ts";
import type { Revision } from "./revision.ts";
import { type RoutedSubscription, subscriptionsOf, triggersOf } from "./roles.ts";

/** A rule with the revision in which it finds its templates and clusters. */
export interface Binding {
  rule: Rule;
  revision: Revision;
}

export interface Listener extends Binding {
  source: Source;
  clusters: Set<string>;
  route: RoutedSubscription["route"];
}

export interface Route {
  rule: string;
  identity: Identity;
}

/** A source with all that listens to it. Among thousands, each further look-up for an event would wait for memory. */
interface Audience {
  source: Source;
  listeners: Listener[];
  outside: (Pick<OnOutsideEvent, "route"> & { rule: string; parent: string | undefined })[];
}

/** What a router needs of the catalog. */
interface InForce {
  revision: Revision;
  bindings: ReadonlyMap<string, Binding>;
  keysOf(name: string): string[];
}

export class Router {
  readonly listeners: Listener[] = [];
  readonly #inForce: InForce;
  readonly #criteria = new Map<Source, Criteria[]>();
  readonly #byKind = new Map<string, Set<Audience>>();
  readonly #index: MessageIndex<Audience>;

  constructor(inForce: InForce) {
    this.#inForce = inForce;
    const audiences = new Map<Source, Audience>();
    const audienceOf = (source: Source): Audience => {
      if (!audiences.has(source)) audiences.set(source, { source, listeners: [], outside: [] });
      return audiences.get(source) as Audience;
    };
    for (const source of inForce.revision.sources) audienceOf(source);
    for (const binding of inForce.bindings.values()) {
      const rule = binding.rule.key;
      for (const { source, route, parent } of triggersOf(binding.rule, "outside event")) {
        audienceOf(source).outside.push({ rule, route, parent: parent && instanceId(rule, parent) });
      }
      for (const { source, clusters, route } of subscriptionsOf(binding.rule)) {
        const listener = { ...binding, source, clusters: new Set(clusters), route };
        this.listeners.push(listener);
        audienceOf(source).listeners.push(listener);
      }
    }
    for (const [source, audience] of audiences) {
      const compile = (entry: object): Criteria =>
        Object.fromEntries(Object.entries(entry).map(([name, pattern]) => [name, compilePattern(pattern as string)]));
      this.#criteria.set(source, source.messages.map(compile));
      for (const { apiVersion, kind } of source.queries) {
        const key = `${apiVersion}/${kind}`;
        this.#byKind.set(key, (this.#byKind.get(key) ?? new Set<Audience>()).add(audience));
      }
    }
    this.#index = new MessageIndex(
      [...this.#criteria].flatMap(([source, entries]) =>
        entries.map((criteria) => ({ criteria, value: audienceOf(source) })),
      ),
    );
  }

  sourcesFor(event: CloudEvent): Source[] {
    return this.#audiencesOf(event).map(({ source }) => source);
  }

  #audiencesOf(event: CloudEvent): Audience[] {
    const ref = resourceChangeOf(event)?.ref;
    if (ref) return [...(this.#byKind.get(`${ref.apiVersion}/${ref.kind}`) ?? [])];
    const attributes = attributesOf(event);
    const matched = this.#index.match(attributes);
    // Sveltos compares an EventSource's subject with the NATS subscription, such as `orders.>`.
    const { fairleadsubscription: channel } = event;
    if (typeof channel !== "string") return matched;
    return [...new Set([...matched, ...this.#index.match({ ...attributes, channel })])];
  }

  route(event: CloudEvent): Route[] {
    const named = clusterOf(event);
    const routes: Route[] = [];
    for (const { outside, listeners } of this.#audiencesOf(event)) {
      for (const { rule, route, parent } of outside) {
        routes.push({ rule, identity: parent ? { ...route(event), parent } : route(event) });
      }
      for (const { rule, revision, clusters, route } of listeners) {
        for (const key of named === undefined
          ? clusters
          : this.#inForce.keysOf(named).filter((each) => clusters.has(each))) {
          const cluster = revision.clusters.get(key) as KnownCluster;
          for (const identity of route(event, cluster)) routes.push({ rule: rule.key, identity });
        }
      }
    }
    return routes;
  }

  misses(event: CloudEvent): Miss[] {
    const reached = new Set(this.route(event).map(({ rule }) => rule));
    const misses: Miss[] = [];
    for (const { rule } of this.#inForce.bindings.values()) {
      if (!reached.has(rule.key))
        misses.push({ rule: rule.key, reason: rule.describe?.idle ?? this.#missOf(rule, event) });
    }
    for (const { source, listeners, outside } of this.#audiencesOf(event)) {
      if (listeners.length + outside.length > 0) continue;
      const message = "it matches, but no rule uses it in any cluster";
      misses.push({ rule: `EventSource/${source.name}`, reason: { code: "Unused", message } });
    }
    return misses;
  }

  #missOf(rule: Rule, event: CloudEvent): Reason {
    const subscriptions = subscriptionsOf(rule);
    const [outside] = triggersOf(rule, "outside event");
    if (outside && (subscriptions.length === 0 || !resourceChangeOf(event)))
      return this.#missOfMessage(outside.source, event);
    if (subscriptions.length === 0) return { code: "NoEvents", message: "it takes no events" };
    const named = clusterOf(event);
    const keys = this.#inForce.keysOf(named ?? "");
    const source = subscriptions.find(
      ({ clusters }) => named === undefined || keys.some((key) => clusters.includes(key)),
    )?.source;
    if (!source) {
      const message =
        keys.length > 0
          ? `${named} is not one of its source clusters`
          : `there is no cluster ${named}${didYouMean(named ?? "", this.#inForce.revision.clusterKeys.keys())}`;
      return { code: "OtherCluster", message };
    }
    const title = titleOf(source);
    const ref = resourceChangeOf(event)?.ref;
    const unnamed = ref && source.missOfName?.(ref);
    if (unnamed) return unnamed;
    if (ref) {
      const kinds = [...new Set(source.queries.map(({ apiVersion, kind }) => `${apiVersion} ${kind}`))].join(", ");
      const message = `${title} selects ${kinds || "no resources"}, not ${ref.apiVersion} ${ref.kind}`;
      return { code: "OtherKind", message };
    }
    return this.#missOfMessage(source, event);
  }

  #missOfMessage(source: Source, event: CloudEvent): Reason {
    if (source.missOfEvent) return source.missOfEvent(attributesOf(event));
    const title = titleOf(source);
    if (source.title && source.messages.length === 0)
      return { code: "NoEvents", message: `${title} takes no messages` };
    const reasons = this.#criteria.get(source)?.flatMap((entry) => explainCriteria(entry, attributesOf(event)) ?? []);
    const text = reasons?.map(({ message }) => message).join("; or ") || "it has no messagingMatchCriteria";
    return { code: reasons?.[0]?.code ?? "NoCriteria", message: `${title}: ${text}` };
  }
}

function titleOf({ title, name }: Source): string {
  return title ?? `EventSource ${name}`;
}
