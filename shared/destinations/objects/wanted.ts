import { canonicalJson, type JsonObject, objectAt } from "../../model/json.ts";
import type { Keyring } from "../../model/keyring.ts";
import type { Desired, Manifest, OwnershipTerms, WriteTerms } from "../../model/manifest.ts";
import {
  CREATED_FOR_ANNOTATION,
  IMPLICIT_ANNOTATION,
  OWNER_ANNOTATION,
  PATCH_ANNOTATION_PREFIX,
} from "../../model/marks.ts";
import { groupOf, namespaceOf, type ObjectRef, objectKey, refOf, withEncodedData } from "../../model/objects.ts";
import { isRelease } from "../../model/release.ts";
import { unmarked } from "./marks.ts";
import { serverOwnedFields } from "./server-owned.ts";
import { withoutUnguarded } from "./unguarded.ts";

/** A manifest in the form in which it is written and compared. */
export interface Wanted extends Omit<Manifest, "ownership" | "write">, OwnershipTerms, WriteTerms {
  ref: ObjectRef;
  key: string;
  hash: string;
  /** The part of `object` that drift is looked for in. */
  guarded: JsonObject;
}

/** The manifests in the order of delivery. */
export function prepare({ manifests, areSteps }: Desired, keyring: Keyring): Wanted[] {
  const wanted = manifests.map(({ ownership, write, ...manifest }) => {
    const written = refOf(manifest.object);
    const ref = { ...written, namespace: namespaceOf(written) };
    const object = inNamespace(withoutMarks(withEncodedData(manifest.object)), ref.namespace);
    const serverOwned = serverOwnedFields(object);
    const unguarded = serverOwned.length > 0 ? [...serverOwned, ...(write.unguarded ?? [])] : write.unguarded;
    const guarded = withoutUnguarded(object, unguarded);
    const { overlay } = manifest;
    const hash = keyring.fingerprint(canonicalJson(overlay ? [object, overlay.rank, overlay.fields?.id] : object));
    return { ...manifest, ...ownership, ...write, object, unguarded, guarded, ref, key: objectKey(ref), hash };
  });
  return areSteps ? wanted : wanted.sort((a, b) => stageOf(a.ref) - stageOf(b.ref));
}

/**
 * What holds other objects comes first and goes last. A release may hold the controller that their
 * finalizers wait for. A profile comes after what it refers to, and goes before.
 */
export function stageOf(ref: ObjectRef): number {
  return isNamespace(ref) || isDefinition(ref) ? 0 : isRelease(ref) ? 1 : isProfile(ref) ? 3 : 2;
}

export function isNamespace({ apiVersion, kind }: ObjectRef): boolean {
  return kind === "Namespace" && apiVersion === "v1";
}

export function isDefinition({ apiVersion, kind }: ObjectRef): boolean {
  return kind === "CustomResourceDefinition" && groupOf(apiVersion) === "apiextensions.k8s.io";
}

export function isProfile({ apiVersion, kind }: ObjectRef): boolean {
  return kind === "ClusterProfile" && groupOf(apiVersion) === "config.projectsveltos.io";
}

export function isJob({ apiVersion, kind }: ObjectRef): boolean {
  return kind === "Job" && groupOf(apiVersion) === "batch";
}

/** Whether `definition` is the CustomResourceDefinition of this object's kind. */
export function defines(definition: JsonObject, ref: ObjectRef): boolean {
  const spec = objectAt(definition, "spec");
  return (
    isDefinition(refOf(definition)) &&
    spec.group === groupOf(ref.apiVersion) &&
    objectAt(spec, "names").kind === ref.kind
  );
}

export function inNamespace(object: JsonObject, namespace: string): JsonObject {
  const { namespace: _written, ...metadata } = objectAt(object, "metadata");
  return { ...object, metadata: namespace ? { ...metadata, namespace } : metadata };
}

/** A template that copies a live object copies our marks with it. */
function withoutMarks(object: JsonObject): JsonObject {
  const metadata = objectAt(object, "metadata");
  if (metadata.annotations === undefined && metadata.labels === undefined) return object;
  const annotations = Object.keys(objectAt(metadata, "annotations"));
  const patches = annotations.filter((key) => key.startsWith(PATCH_ANNOTATION_PREFIX));
  return unmarked(object, OWNER_ANNOTATION, IMPLICIT_ANNOTATION, CREATED_FOR_ANNOTATION, ...patches);
}
