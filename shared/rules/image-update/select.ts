// Which ImageUpdater speaks for which image of an Application.
import { matchLabels } from "../../match/labels.ts";
import type { JsonObject } from "../../model/json.ts";
import { annotationsOf, labelsOf, refOf } from "../../model/objects.ts";
import type { Requirement } from "../../model/selector.ts";
import { annotatedWishes, IMAGE_LIST } from "./annotations.ts";
import { sameImage } from "./reference.ts";
import { Refusal } from "./refusal.ts";
import type { ApplicationRef, UpdaterSpec } from "./schema.ts";
import { type Wish, wishOf } from "./wish.ts";

export interface Selector {
  ref: ApplicationRef;
  named(name: string): boolean;
  labels: Requirement[];
}

/** An ImageUpdater, compiled. */
export interface Updater {
  key: string;
  namespace: string;
  spec: UpdaterSpec;
  /** It came from Git. */
  pushed: boolean;
  /** A hash of the rule's key and spec. */
  hash: string;
  /** The most specific first. */
  selectors: Selector[];
  intervalMs: number;
  /** All of its namespace, itself included, in the order of their names. */
  neighbours: Updater[];
}

export function scoreOf({ ref: { namePattern }, labels }: Selector): number {
  const literal = namePattern.replace(/\[.*?\]|[*?]/g, "");
  const selective = labels.length > 0 ? 10_000 + 100 * labels.length : 0;
  return (literal === namePattern ? 1_000_000 : 0) + literal.length + selective;
}

export function refsFor({ selectors }: Updater, application: JsonObject): ApplicationRef[] {
  const [{ name }, has] = [refOf(application), labelsOf(application)];
  return selectors.filter(({ named, labels }) => named(name) && !matchLabels(labels, has)).map(({ ref }) => ref);
}

/** An image has one speaker, so that no two undo each other: a resource before annotations, and the first by name. */
export function wishesFor(updater: Updater, application: JsonObject, warn: (message: string) => void): Wish[] {
  const claims: { by: Updater; wish: Wish }[] = [];
  let reader: Updater | undefined;
  for (const by of updater.neighbours) {
    const refs = refsFor(by, application);
    const [best] = refs;
    if (refs.some(({ useAnnotations }) => useAnnotations)) reader ??= by;
    for (const image of best?.images ?? []) claims.push({ by, wish: wishOf(by.spec, best as ApplicationRef, image) });
  }
  const speakerOf = ({ imageName }: Wish): Updater | undefined =>
    claims.find(({ wish }) => sameImage(wish.imageName, imageName))?.by;

  const wishes: Wish[] = [];
  for (const { wish } of claims.filter(({ by }) => by === updater)) {
    const speaker = speakerOf(wish);
    if (speaker === updater) wishes.push(wish);
    else warn(`${wish.alias} is left to ${speaker?.key}, which names the same image`);
  }
  for (const wish of annotated(application, reader === updater, warn)) {
    const speaker = speakerOf(wish);
    if (!speaker && reader === updater) wishes.push(wish);
    else if (speaker && (speaker === updater || reader === updater))
      warn(`both its annotations and ${speaker.key} name the image of ${wish.alias}: the resource wins`);
  }
  return wishes;
}

/** Whether its annotations ask for an image that none of these ImageUpdaters takes from them or names itself. */
export function isUnread(updaters: Updater[], application: JsonObject): boolean {
  if (!annotationsOf(application)[IMAGE_LIST]) return false;
  const refs = updaters.map((updater) => refsFor(updater, application));
  if (refs.flat().some(({ useAnnotations }) => useAnnotations)) return false;
  const named = refs.flatMap(([best]) => best?.images ?? []);
  const isNamed = ({ imageName }: Wish): boolean => named.some((image) => sameImage(image.imageName, imageName));
  const wishes = annotated(application, false, () => {});
  return wishes.length === 0 || !wishes.every(isNamed);
}

/** Annotations that are not in use can be wrong without harm. */
function annotated(application: JsonObject, used: boolean, warn: (message: string) => void): Wish[] {
  if (!annotationsOf(application)[IMAGE_LIST]) return [];
  try {
    return annotatedWishes(application, used ? warn : () => {});
  } catch (error) {
    if (used || !(error instanceof Refusal)) throw error;
    return [];
  }
}
