// The instances of a rule with `when.resource`. Without `key`, each object is an instance. With it, each object is a member of
// its cluster's group, which names a child for each key.

import type { Cluster } from "../../model/cluster.ts";
import { counted } from "../../model/counted.ts";
import type { Consent, Decision } from "../../model/decision.ts";
import { resourceChangeOf, subjectOf } from "../../model/event.ts";
import { Halt } from "../../model/halt.ts";
import type { Identity } from "../../model/identity.ts";
import type { JsonObject } from "../../model/json.ts";
import { versionOf } from "../../model/kubernetes.ts";
import { groupOf, namespaceOf, type ObjectRef, refOf } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { Reader } from "../../model/reader.ts";
import { type DecisionInput, declareRole, type NamedRole, type RenderInput } from "../../model/role.ts";
import type { ObjectView } from "../../model/rule.ts";
import { SCRIPTS } from "../../model/services.ts";
import type { Source } from "../../model/source.ts";
import type { Trigger } from "../../model/trigger.ts";
import type { Automation, State } from "./automation.ts";
import { decideLife, reshaped, type Start } from "./life.ts";
import { render } from "./render.ts";
import { keyFrom, withoutNoise } from "./scope.ts";
import { missOfResource, type Watched } from "./watched.ts";

type Keyed = { key: string; resource: JsonObject };

const RESOURCE = declareRole<State, Consent>("resource");
const MEMBER = declareRole<Keyed>("member");
const KEYS_IN_CLUSTER = declareRole<{ keyText: string }>("keys");
const BY_KEY = declareRole<State, Consent, Keyed>("by key");
/** A selected Namespace. It delivers nothing, and has the objects in it looked at whenever it changes. */
const SELECTED_NAMESPACE = declareRole<{ version: string }>("namespace");

const MATCHED: Reason = { code: "Matched", message: "when.resource matches" };
const GONE: Reason = { code: "Gone", message: "the resource is gone" };

/** A role that the rule does not use only withdraws the instances from before an edit. */
export function resourceRoles(automation: Automation, watched: Watched | undefined): NamedRole[] {
  const resources = watched && new Resources(automation, watched);
  const inUse = resources?.roles() ?? [];
  const unused = [RESOURCE, MEMBER, KEYS_IN_CLUSTER, BY_KEY].filter(
    ({ name }) => !inUse.some((role) => role.name === name),
  );
  const ended: Decision<never> = {
    action: "Delete",
    reason: { code: "Unused", message: "the rule has no namespaceSelector" },
  };
  return [
    ...inUse,
    ...unused.map((role) => role.implement({ triggers: [], decide: () => reshaped(watched ? "key" : "when") })),
    resources?.namespaceRole() ?? SELECTED_NAMESPACE.implement({ triggers: [], decide: () => ended }),
  ];
}

class Resources {
  readonly #automation: Automation;
  readonly #watched: Watched;
  readonly #sources: ReadonlySet<string>;

  constructor(automation: Automation, watched: Watched) {
    this.#automation = automation;
    this.#watched = watched;
    this.#sources = new Set(watched.clusters);
  }

  roles(): NamedRole[] {
    const automation = this.#automation;
    const { source, clusters } = this.#watched;
    const route = (ref: ObjectRef, { key }: Cluster): Identity | undefined =>
      source.missOfName?.(ref) ? undefined : identityOf(this.#automation, ref, key);
    const triggers: Trigger[] = [{ on: "resource", source, clusters, route }];
    const renderer = { render: (input: RenderInput<State>, read: Reader) => render(automation, input, read) };
    if (!automation.keyTree)
      return [
        RESOURCE.implement({ triggers, decide: (input, read) => this.#decideResource(input, read), ...renderer }),
      ];
    return [
      MEMBER.implement({ triggers, decide: (input, read) => this.#decideMember(input, read) }),
      KEYS_IN_CLUSTER.implement({
        triggers: [{ on: "members", source, clusters, groupAt: ({ key }) => groupIn(key) }],
        decide: (input, read) => this.#decideGroup(input, read),
      }),
      BY_KEY.implement({
        triggers: [],
        decide: (input, read) => this.#decideChild(input, read),
        restsOnInput: true,
        ...renderer,
      }),
    ];
  }

  namespaceRole(): NamedRole | undefined {
    const { namespaces: source, clusters } = this.#watched;
    const route = (ref: ObjectRef, { key }: Cluster): Identity | undefined =>
      source?.missOfName?.(ref) ? undefined : SELECTED_NAMESPACE.forResource(key, ref, [ref.name]);
    return (
      source &&
      SELECTED_NAMESPACE.implement({
        triggers: [{ on: "resource", source, clusters, route }],
        decide: (input, read) => this.#decideNamespace(source, input, read),
      })
    );
  }

  /** While the selection finds no cluster at all, the instances wait: that is more often a slip than an order. */
  #isUnwatched({ cluster }: Identity, read: Reader): boolean {
    read.clusters.get(cluster);
    return !this.#sources.has(cluster) && !this.#watched.idle;
  }

  /** The object, or why it does not match. */
  async #look(
    input: DecisionInput<unknown, unknown, unknown>,
    read: Reader,
  ): Promise<{ resource: JsonObject } | Reason> {
    const { idle, match } = this.#watched;
    if (idle) throw new Halt("Wait", idle);
    const { cluster, resource: ref } = input.identity;
    if (!ref || groupOf(ref.apiVersion) !== groupOf(match.apiVersion))
      return { code: "OtherKind", message: "the rule now watches another kind" };
    const live = await read.live(
      cluster,
      { ...ref, apiVersion: match.apiVersion },
      input.event && resourceChangeOf(input.event)?.object,
      this.#automation.tenant,
    );
    if (!live) return GONE;
    const resource = withoutNoise(live);
    return (await missOfResource(this.#automation, this.#watched, { cluster, resource }, read)) ?? { resource };
  }

  async #decideResource(input: DecisionInput<State, Consent>, read: Reader): Promise<Decision<State>> {
    const { identity } = input;
    if (this.#isUnwatched(identity, read)) return notSelected(identity);
    return decideLife(this.#automation, input, read, async () => {
      const found = await this.#look(input, read);
      if ("code" in found) return { ended: { at: read.now() }, reason: found };
      // A cluster's key outlasts a rename, so the names that are made from this key do too.
      return this.#start(input, { key: `${identity.cluster}/${identity.subject}`, ...found }, read);
    });
  }

  #start({ identity, previous }: DecisionInput<State, Consent, unknown>, about: Keyed, read: Reader): Start {
    const confined = this.#watched.match.clusters
      ? undefined
      : { to: [identity.cluster], by: "it is where its resource is" };
    return { about, since: previous?.since ?? read.now(), reason: MATCHED, confined };
  }

  async #decideMember(input: DecisionInput<Keyed>, read: Reader): Promise<Decision<Keyed>> {
    if (this.#isUnwatched(input.identity, read)) return notSelected(input.identity);
    const found = await this.#look(input, read);
    if ("code" in found) return { action: "Delete", reason: found };
    const key = keyFrom(this.#automation, found, read);
    return {
      action: "Create",
      reason: { code: "Matched", message: `its key is "${key}"` },
      state: { key, ...found },
      targets: [],
    };
  }

  /** Of the objects that share a key, the first by namespace and name is the instance's `resource`. */
  async #decideGroup(
    { identity, members }: DecisionInput<{ keyText: string }>,
    read: Reader,
  ): Promise<Decision<{ keyText: string }>> {
    if (this.#isUnwatched(identity, read)) return notSelected(identity);
    const nameOf = ({ resource }: Keyed): string => subjectOf(refOf(resource));
    const lastFirst = (await members(MEMBER)).toSorted((a, b) => (nameOf(a) < nameOf(b) ? 1 : -1));
    const byKey = [...new Map(lastFirst.map((member) => [member.key, member])).values()];
    const children = byKey.map((member) =>
      BY_KEY.child(BY_KEY.identity(identity.cluster, member.key, [member.key]), member),
    );
    const reason = { code: "Listed", message: `its resources have ${counted(children.length, "key")}` };
    return { action: "Create", reason, state: { keyText: this.#automation.spec.key ?? "" }, targets: [], children };
  }

  async #decideChild(input: DecisionInput<State, Consent, Keyed>, read: Reader): Promise<Decision<State>> {
    const { identity, parent, previous } = input;
    if (this.#isUnwatched(identity, read)) return notSelected(identity);
    if (!parent?.wantsChild && previous && previous.keyText !== this.#automation.spec.key) return reshaped("key");
    return decideLife(this.#automation, input, read, () =>
      parent?.wantsChild
        ? this.#start(input, parent.input, read)
        : { ended: { at: read.now() }, reason: { code: "Gone", message: "no resource has its key any more" } },
    );
  }

  /**
   * The objects are looked at after every change, also where the Namespace is selected or passed over as before. Otherwise:
   * (1) a label comes; (2) an object is decided under it; (3) the label goes, before this instance has seen it come.
   * Test: "a label that comes and goes unseen leaves no instance behind".
   */
  async #decideNamespace(
    source: Source,
    input: DecisionInput<{ version: string }>,
    read: Reader,
  ): Promise<Decision<{ version: string }>> {
    const { identity, previous } = input;
    const { cluster, resource: ref, subject } = identity;
    if (this.#isUnwatched(identity, read) || this.#watched.idle || !ref) return notSelected(identity);
    const namespace = await read.live(
      cluster,
      ref,
      input.event && resourceChangeOf(input.event)?.object,
      this.#automation.tenant,
    );
    const miss = namespace ? source.missOf(namespace, read.use(SCRIPTS).guard) : GONE;
    const version = versionOf(namespace);
    const isNews = miss !== undefined || version !== previous?.version;
    const lists = await Promise.all(
      (isNews ? this.#watched.source.queries : []).map((query) => read.list(cluster, { ...query, namespace: subject })),
    );
    const emit = { revisit: lists.flat().map((object) => identityOf(this.#automation, refOf(object), cluster)) };
    if (miss) return { action: "Delete", reason: miss, emit };
    return {
      action: "Create",
      reason: { code: "Matched", message: "namespaceSelector selects it" },
      state: { version },
      targets: [],
      emit,
    };
  }
}

function identityOf({ keyTree }: Automation, written: ObjectRef, cluster: string): Identity {
  const ref = { ...written, namespace: namespaceOf(written) };
  const key = [ref.kind, ref.namespace, ref.name];
  return keyTree
    ? { ...MEMBER.forResource(cluster, ref, key), group: groupIn(cluster) }
    : RESOURCE.forResource(cluster, ref, key);
}

function groupIn(cluster: string): Identity {
  return KEYS_IN_CLUSTER.identity(cluster, "");
}

function notSelected({ cluster }: Identity): Decision<never> {
  return {
    action: "Delete",
    edit: "ordinary",
    reason: { code: "NotSelected", message: `${cluster} is no longer watched` },
  };
}

/** For `explain --object`: all that the rule asks of an object of its kind. Undefined for any other object. */
export async function explainResource(
  automation: Automation,
  watched: Watched,
  resource: JsonObject,
  cluster: string,
  read: Reader,
): Promise<ObjectView | undefined> {
  const ref = refOf(resource);
  if (ref.kind !== watched.match.kind || !watched.clusters.includes(cluster)) return undefined;
  // The rule judges the object without its own patches.
  const seen = (await read.live(cluster, ref, resource, automation.tenant)) ?? resource;
  const miss = await missOfResource(automation, watched, { cluster, resource: withoutNoise(seen) }, read);
  return { identity: identityOf(automation, ref, cluster), findings: [{ matched: !miss, reason: miss ?? MATCHED }] };
}
