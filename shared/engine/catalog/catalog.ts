import type { CloudEvent } from "../../model/event.ts";
import type { Miss } from "../../model/explanation.ts";
import type { Source } from "../../model/source.ts";
import type { OnDependent } from "../../model/trigger.ts";
import type { CatalogHead, RemovedRule } from "../store/records.ts";
import { keysByAnyName } from "./cluster-keys.ts";
import type { KnownCluster } from "./clusters.ts";
import type { Revision } from "./revision.ts";
import { triggersOf } from "./roles.ts";
import { type Binding, type Listener, type Route, Router } from "./routing.ts";
import { untilApproved } from "./unapproved-revision.ts";

export type { Binding, Listener, Route };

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
  /** By the name that others depend on. */
  readonly providers = new Map<string, { rule: string; trigger: OnDependent }>();
  readonly #keysByName: Map<string, string[]>;
  readonly #router: Router;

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

    for (const { rule } of this.bindings.values()) {
      for (const trigger of triggersOf(rule, "dependent"))
        this.providers.set(trigger.name, { rule: rule.key, trigger });
    }
    this.#router = new Router(this);
  }

  get listeners(): Listener[] {
    return this.#router.listeners;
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
    return this.#router.sourcesFor(event);
  }

  /** The instances that an event concerns. */
  route(event: CloudEvent): Route[] {
    return this.#router.route(event);
  }

  /** Why each rule that the event does not reach passes it by. It looks at every rule, so it is for `explain`. */
  misses(event: CloudEvent): Miss[] {
    return this.#router.misses(event);
  }
}
