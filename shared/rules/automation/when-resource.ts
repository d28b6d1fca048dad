// The instances of a rule with `when.resource`. Without `key`, each object is an instance. With it, each object is a member of
// its cluster's group, which names a child for each key.

import type { Cluster } from "../../model/cluster.ts";
import { counted } from "../../model/counted.ts";
import type { Consent, Decision } from "../../model/decision.ts";
import { subjectOf } from "../../model/event.ts";
import { Halt } from "../../model/halt.ts";
import type { Identity } from "../../model/identity.ts";
import type { JsonObject } from "../../model/json.ts";
import { groupOf, type ObjectRef, refOf } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import type { Reader } from "../../model/reader.ts";
import type { DecisionInput, NamedRole, RenderInput } from "../../model/role.ts";
import type { ObjectView } from "../../model/rule.ts";
import type { Trigger } from "../../model/trigger.ts";
import type { Automation, State } from "./automation.ts";
import { decideLife, reshaped, type Start } from "./life.ts";
import { render } from "./render.ts";
import {
  BY_KEY,
  GONE,
  groupIn,
  identityOf,
  isUnwatched,
  KEYS_IN_CLUSTER,
  type Keyed,
  MEMBER,
  notSelected,
  objectIn,
  RESOURCE,
} from "./resource-instances.ts";
import { namespaceRole, readRole } from "./revisits.ts";
import { keyFrom, withoutNoise } from "./scope.ts";
import { missOfResource, readLive, type Watched } from "./watched.ts";

const MATCHED: Reason = { code: "Matched", message: "when.resource matches" };

/** A role that the rule does not use only withdraws the instances from before an edit. */
export function resourceRoles(automation: Automation, watched: Watched | undefined): NamedRole[] {
  const resources = watched && new Resources(automation, watched);
  const inUse = resources?.roles() ?? [];
  const unused = [RESOURCE, MEMBER, KEYS_IN_CLUSTER, BY_KEY].filter(
    ({ name }) => !inUse.some((role) => role.name === name),
  );
  return [
    ...inUse,
    ...unused.map((role) => role.implement({ triggers: [], decide: () => reshaped(watched ? "key" : "when") })),
    namespaceRole(automation, watched),
    readRole(automation, watched),
  ];
}

class Resources {
  readonly #automation: Automation;
  readonly #watched: Watched;

  constructor(automation: Automation, watched: Watched) {
    this.#automation = automation;
    this.#watched = watched;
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
    const place = { cluster, ref: { ...ref, apiVersion: match.apiVersion } };
    const live = await readLive(this.#automation, place, objectIn(input.event), read);
    if (!live) return GONE;
    const resource = withoutNoise(live);
    return (await missOfResource(this.#automation, this.#watched, { cluster, resource }, read)) ?? { resource };
  }

  async #decideResource(input: DecisionInput<State, Consent>, read: Reader): Promise<Decision<State>> {
    const { identity } = input;
    if (isUnwatched(this.#watched, identity, read)) return notSelected(identity);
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
    if (isUnwatched(this.#watched, input.identity, read)) return notSelected(input.identity);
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
    if (isUnwatched(this.#watched, identity, read)) return notSelected(identity);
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
    if (isUnwatched(this.#watched, identity, read)) return notSelected(identity);
    if (!parent?.wantsChild && previous && previous.keyText !== this.#automation.spec.key) return reshaped("key");
    return decideLife(this.#automation, input, read, () =>
      parent?.wantsChild
        ? this.#start(input, parent.input, read)
        : { ended: { at: read.now() }, reason: { code: "Gone", message: "no resource has its key any more" } },
    );
  }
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
  const seen = (await readLive(automation, { cluster, ref }, resource, read)) ?? resource;
  const miss = await missOfResource(automation, watched, { cluster, resource: withoutNoise(seen) }, read);
  return { identity: identityOf(automation, ref, cluster), findings: [{ matched: !miss, reason: miss ?? MATCHED }] };
}
