import { didYouMean } from "../../helpers/suggest.ts";
import { type Criteria, compilePattern, explainCriteria, MessageIndex } from "../../match/messaging.ts";
import { attributesOf, type CloudEvent, clusterOf, resourceChangeOf } from "../../model/event.ts";
import type { Miss } from "../../model/explanation.ts";
import type { Identity } from "../../model/identity.ts";
import type { Reason } from "../../model/problem.ts";
import type { Rule } from "../../model/rule.ts";
import type { Source } from "../../model/source.ts";
import type { OnDependent, OnOutsideEvent } from "../../model/trigger.ts";
import type { CatalogHead, RemovedRule } from "../store/records.ts";
import { instanceId } from "../store/tables.ts";
import { keysByAnyName } from "./cluster-keys.ts";
import type { KnownCluster } from "./clusters.ts";
import type { Revision } from "./revision.ts";
import { type RoutedSubscription, subscriptionsOf, triggersOf } from "./roles.ts";
import { untilApproved } from "./unapproved-revision.ts";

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

/** What is in force: the newest revision, except for rules whose change waits for approval. */
export class Catalog {
  readonly head: CatalogHead;
  readonly revision: Revision;
  /** The newest revision, and the revisions that pending approvals name. */
  readonly revisions: Revision[];
  readonly bindings = new Map<string, Binding>();
  /** The rules that are gone, and may still have objects. */
  readonly removed = new Map<string, RemovedRule>();
  /** Includes the clusters that only a rule with a pending approval still knows. */
  readonly clusters = new Map<string, { cluster: KnownCluster; revision: Revision }>();
  readonly listeners: Listener[] = [];
  /** By the name that others depend on. */
  readonly providers = new Map<string, { rule: string; trigger: OnDependent }>();
  readonly #keysByName: Map<string, string[]>;
  readonly #criteria = new Map<Source, Criteria[]>();
  readonly #byKind = new Map<string, Set<Audience>>();
  readonly #index: MessageIndex<Audience>;

  /** `compiled` holds each revision that the head names. */
  constructor(head: CatalogHead, compiled: Map<string, Revision>) {
    this.head = head;
    this.revision = compiled.get(head.revision) as Revision;
    const revisions = new Map(
      [...compiled].map(([id, each]) => [id, each === this.revision ? each : untilApproved(each, this.revision)]),
    );
    this.revisions = [...revisions.values()];
    for (const rule of this.revision.rules.values()) this.bindings.set(rule.key, { rule, revision: this.revision });
    for (const approval of head.holds) {
      const revision = revisions.get(approval.revision) as Revision;
      const rule = revision.rules.get(approval.rule);
      if (rule) this.bindings.set(rule.key, { rule, revision });
    }
    for (const each of head.removed ?? []) if (!this.bindings.has(each.rule)) this.removed.set(each.rule, each);
    for (const revision of [...revisions.values(), this.revision]) {
      for (const cluster of revision.clusters.values()) this.clusters.set(cluster.key, { cluster, revision });
    }
    this.#keysByName = keysByAnyName([...revisions.values(), this.revision]);

    const audiences = new Map<Source, Audience>();
    const audienceOf = (source: Source): Audience => {
      if (!audiences.has(source)) audiences.set(source, { source, listeners: [], outside: [] });
      return audiences.get(source) as Audience;
    };
    for (const source of this.revision.sources) audienceOf(source);
    for (const binding of this.bindings.values()) {
      const rule = binding.rule.key;
      for (const trigger of triggersOf(binding.rule, "dependent")) this.providers.set(trigger.name, { rule, trigger });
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

  get number(): number {
    return this.head.number;
  }

  /** The revision that a rule runs under. A rule that is gone gets the newest revision. */
  revisionOf(rule: string): Revision {
    return this.bindings.get(rule)?.revision ?? this.revision;
  }

  /** What users call the cluster with this key. */
  nameOf(key: string): string {
    return this.clusters.get(key)?.cluster.name ?? key;
  }

  /** Every key of the cluster that has this key. The first key stands for them all. */
  keysBeside(key: string): string[] {
    return this.keysOf(this.nameOf(key));
  }

  /** The keys of the cluster that has this name, or else of the cluster that had the name last. */
  keysOf(name: string): string[] {
    return this.#keysByName.get(name) ?? [];
  }

  /** The sources that match a message, or that select the kind of a changed resource. */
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

  /** The instances that an event concerns. */
  route(event: CloudEvent): Route[] {
    const named = clusterOf(event);
    const routes: Route[] = [];
    for (const { outside, listeners } of this.#audiencesOf(event)) {
      for (const { rule, route, parent } of outside) {
        routes.push({ rule, identity: parent ? { ...route(event), parent } : route(event) });
      }
      for (const { rule, revision, clusters, route } of listeners) {
        for (const key of named === undefined ? clusters : this.keysOf(named).filter((each) => clusters.has(each))) {
          const cluster = revision.clusters.get(key) as KnownCluster;
          for (const identity of route(event, cluster)) routes.push({ rule: rule.key, identity });
        }
      }
    }
    return routes;
  }

  /** Why each rule that the event does not reach passes it by. It looks at every rule, so it is for `explain`. */
  misses(event: CloudEvent): Miss[] {
    const reached = new Set(this.route(event).map(({ rule }) => rule));
    const misses: Miss[] = [];
    for (const { rule } of this.bindings.values()) {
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
    const keys = this.keysOf(named ?? "");
    const source = subscriptions.find(
      ({ clusters }) => named === undefined || keys.some((key) => clusters.includes(key)),
    )?.source;
    if (!source) {
      const message =
        keys.length > 0
          ? `${named} is not one of its source clusters`
          : `there is no cluster ${named}${didYouMean(named ?? "", this.revision.clusterKeys.keys())}`;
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
