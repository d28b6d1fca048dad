import type { ObjectChange } from "../../model/destination.ts";
import { type Hidden, hiddenIn, hiddenKey, textWithoutHidden } from "../../model/hidden.ts";
import { FOUND, type Owned } from "../../model/inventory.ts";
import { at, type Json, type JsonObject, textAt } from "../../model/json.ts";
import type { Keyring } from "../../model/keyring.ts";
import { untracedKey } from "../../model/mask.ts";
import { type ObjectRef, objectKey } from "../../model/objects.ts";
import type { Secrecy } from "../../model/reader.ts";
import { keysNotIn, NAMING, outlineOf } from "../../model/twin.ts";
import type { Delivery } from "../store/records.ts";

/** Records what a rule says about the secret parts of one decision or render. */
export class SecrecyRecord implements Secrecy {
  sawSecret: boolean;
  #hidden: Hidden | undefined;
  readonly #keyring: Keyring;
  readonly #twins = new Map<JsonObject, JsonObject>();

  constructor(keyring: Keyring, earlierStage: { secret: boolean; hidden?: Hidden | undefined }) {
    this.#keyring = keyring;
    this.sawSecret = earlierStage.secret;
    this.#hidden = earlierStage.hidden;
  }

  digest(text: string): string {
    return this.#keyring.fingerprint(text);
  }

  get hidden(): Hidden | undefined {
    return this.#hidden;
  }

  conceal(text: string, twin?: Json): void {
    this.#hidden = joined(this.#hidden, hiddenIn(text, twin));
  }

  conceals(text: string): boolean {
    return textWithoutHidden(text, this.#hidden) !== text;
  }

  pair(object: JsonObject, twin: JsonObject): void {
    this.#twins.set(object, twin);
    if (twin === object) return;
    const names = NAMING.flatMap((path) => hiddenIn(textAt(object, ...path), at(twin, ...path)));
    const keys = keysNotIn(object, twin).flatMap(hiddenKey);
    this.#hidden = joined(this.#hidden, [...names, ...keys]);
  }

  hasTwin(object: JsonObject): boolean {
    return this.#twins.has(object);
  }

  /** What may be shown of an object that this render gave. */
  twinOf(object: JsonObject): JsonObject {
    return this.#twins.get(object) ?? (this.sawSecret ? outlineOf(object) : object);
  }
}

export function joined(first: Hidden | undefined, second: Hidden | undefined): Hidden | undefined {
  return second?.length ? [...new Map([...(first ?? []), ...second])] : first;
}

/** Nothing says where the name of an object came from that was found in a cluster. */
export function hiddenAsFound(inventory: Owned[]): Hidden {
  return inventory.filter(({ origin }) => origin === FOUND).map((line) => [objectKey(line), untracedKey(line, true)]);
}

/**
 * What a delivery has to hide after a new render, which gave `objects`. An earlier name stays hidden for as long as
 * the record has it, unless the render gives it again and so knows better.
 */
export function hiddenAfter(
  { hidden, inventory, recheck, terminating = [], changes, secret }: Delivery,
  secrecy: SecrecyRecord,
  objects: () => ObjectRef[],
): Hidden | undefined {
  if (!secret && !secrecy.sawSecret) return undefined;
  const names = [
    ...[...inventory, ...(recheck?.names ?? []), ...terminating].map(objectKey),
    ...changes.map(({ object }) => object),
  ];
  const rendered = new Set(objects().map(objectKey));
  const kept = [...(hidden ?? []), ...hiddenAsFound(inventory)].filter(
    ([text]) => !rendered.has(text) && names.some((name) => name.includes(text)),
  );
  return joined(joined(undefined, kept), secrecy.hidden);
}

export function shownChanges(changes: ObjectChange[], hidden: Hidden | undefined): ObjectChange[] {
  return hidden ? changes.map((each) => ({ ...each, object: textWithoutHidden(each.object, hidden) })) : changes;
}
