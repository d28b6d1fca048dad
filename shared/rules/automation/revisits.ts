// An object can begin to match without changing. These instances deliver nothing, and have such objects looked at again.

import type { Cluster } from "../../model/cluster.ts";
import type { Decision, Emitted } from "../../model/decision.ts";
import type { Identity } from "../../model/identity.ts";
import { versionOf } from "../../model/kubernetes.ts";
import { type ObjectRef, refOf } from "../../model/objects.ts";
import type { Reader } from "../../model/reader.ts";
import { declareRole, type NamedRole } from "../../model/role.ts";
import { SCRIPTS } from "../../model/services.ts";
import type { Automation } from "./automation.ts";
import { GONE, identityOf, isUnwatched, notSelected, objectIn } from "./resource-instances.ts";
import { readLive, type Watched } from "./watched.ts";

const SELECTED_NAMESPACE = declareRole<{ version: string }>("namespace");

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
