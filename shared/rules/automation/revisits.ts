// An object can begin to match without changing. These instances deliver nothing, and have such objects looked at again.

import type { Cluster } from "../../model/cluster.ts";
import type { Decision, Emitted } from "../../model/decision.ts";
import { Halt } from "../../model/halt.ts";
import type { Identity } from "../../model/identity.ts";
import { canonicalJson } from "../../model/json.ts";
import { versionOf } from "../../model/kubernetes.ts";
import { type ObjectRef, refOf } from "../../model/objects.ts";
import type { Reader } from "../../model/reader.ts";
import { declareRole, type NamedRole } from "../../model/role.ts";
import { SCRIPTS } from "../../model/services.ts";
import type { Automation } from "./automation.ts";
import { GONE, identityOf, isUnwatched, notSelected, objectIn } from "./resource-instances.ts";
import { readObjects, readsObjects } from "./scope.ts";
import { readLive, type Watched } from "./watched.ts";

const SELECTED_NAMESPACE = declareRole<{ version: string }>("namespace");
const READ_BY_CONDITION = declareRole<{ digest: string }>("read");

/**
 * For a `namespaceSelector`: an instance for each selected Namespace.
 *
 * The objects are looked at after every change, also where the Namespace is selected or passed over as before. Otherwise:
 * (1) a label comes; (2) an object is decided under it; (3) the label goes, before this instance has seen it come.
 * Test: "a label that comes and goes unseen leaves no instance behind".
 */
export function namespaceRole(automation: Automation, watched: Watched | undefined): NamedRole {
  if (!watched?.namespaces)
    return SELECTED_NAMESPACE.implement({ triggers: [], decide: () => unused("the rule has no namespaceSelector") });
  const { namespaces: source, clusters } = watched;
  const route = (ref: ObjectRef, { key }: Cluster): Identity | undefined =>
    source.missOfName?.(ref) ? undefined : SELECTED_NAMESPACE.forResource(key, ref, [ref.name]);
  return SELECTED_NAMESPACE.implement({
    triggers: [{ on: "resource", source, clusters, route }],
    async decide({ identity, previous, event }, read) {
      const { cluster, resource: ref, subject } = identity;
      if (isUnwatched(watched, identity, read) || watched.idle || !ref) return notSelected(identity);
      const namespace = await readLive(automation, { cluster, ref }, objectIn(event), read);
      const miss = namespace ? source.missOf(namespace, read.use(SCRIPTS).guard) : GONE;
      const version = versionOf(namespace);
      const isNews = miss !== undefined || version !== previous?.version;
      const emit = isNews ? await revisitObjects(automation, watched, { cluster, namespace: subject }, read) : {};
      if (miss) return { action: "Delete", reason: miss, emit };
      const reason = { code: "Matched", message: "namespaceSelector selects it" };
      return { action: "Create", reason, state: { version }, targets: [], emit };
    },
  });
}

/**
 * For an `if` that uses `read`: an instance for each watched cluster. An object for which the condition is false has no
 * instance, so nothing else would notice that the answer may have changed.
 */
export function readRole(automation: Automation, watched: Watched | undefined): NamedRole {
  if (!watched || !readsObjects(watched.condition, watched.conditionVars))
    return READ_BY_CONDITION.implement({ triggers: [], decide: () => unused('the rule has no "if" that uses read') });
  const { source, clusters } = watched;
  return READ_BY_CONDITION.implement({
    triggers: [{ on: "members", source, clusters, groupAt: ({ key }) => READ_BY_CONDITION.identity(key, "(read)") }],
    async decide({ identity, previous }, read) {
      if (isUnwatched(watched, identity, read) || watched.idle) return notSelected(identity);
      // What keeps an object from being read is told by the instances of the resources, which wait for it.
      const objects = await readObjects(automation, read).catch((error: unknown) => {
        if (!(error instanceof Halt)) throw error;
        return null;
      });
      const digest = read.secrecy.digest(canonicalJson(objects));
      const isNews = digest !== previous?.digest;
      const emit = isNews ? await revisitObjects(automation, watched, { cluster: identity.cluster }, read) : {};
      const reason = { code: "Following", message: "it has when.resource.if tested again when spec.read changes" };
      return { action: "Create", reason, state: { digest }, targets: [], emit };
    },
  });
}

/** Names each watched object of a cluster, or of one of its namespaces. */
async function revisitObjects(
  automation: Automation,
  { source }: Watched,
  { cluster, ...within }: { cluster: string; namespace?: string },
  read: Reader,
): Promise<Emitted> {
  const lists = await Promise.all(source.queries.map((query) => read.list(cluster, { ...query, ...within })));
  return { revisit: lists.flat().map((object) => identityOf(automation, refOf(object), cluster)) };
}

/** For the instances from before an edit. */
function unused(message: string): Decision<never> {
  return { action: "Delete", reason: { code: "Unused", message } };
}
