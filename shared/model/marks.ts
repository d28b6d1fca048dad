import { at, type Json } from "./json.ts";

/** On every object that fairlead owns or patches, with the installation's name as its value. Drift watches select by it. */
export const MANAGED_LABEL = "fairlead.dev/installation";

/** Proves ownership of a whole object. */
export const OWNER_ANNOTATION = "fairlead.dev/owner";

/** Followed by an instance's id: that instance manages some fields of an object that is not ours. */
export const PATCH_ANNOTATION_PREFIX = "fairlead.dev/patch-";

/** On a namespace that was created only because an object needed it. */
export const IMPLICIT_ANNOTATION = "fairlead.dev/implicit";

/** Beside it: the rule and the instance of that object, with a space between. It proves no ownership. */
export const CREATED_FOR_ANNOTATION = "fairlead.dev/created-for";

/** With the value `disabled`, as an annotation or a label, it keeps an object from being deleted. */
export const PRUNE_MARK = "fairlead.dev/prune";

/** On what only a profile needed that `adopt` has deleted. It goes once that profile is gone. */
export const RETIRED_ANNOTATION = "fairlead.dev/retired-with";

/** On an object that was wanted again while it was being withdrawn. Writing it makes the late deletion fail. */
export const KEPT_ANNOTATION = "fairlead.dev/kept-against";

export function isPruneDisabled(object: Json | undefined): boolean {
  return ["annotations", "labels"].some((place) => at(object, "metadata", place, PRUNE_MARK) === "disabled");
}
