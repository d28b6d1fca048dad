// What `{{` means in each string of a kind's spec.
import { at, isObject, type Json, type Path } from "./json.ts";

/**
 * Each field is a dotted path below `spec`, in which `*` is any index or key, and a last `**` is all that lies below,
 * map keys too. Template text is refused in every string and key that neither `rendered` nor `text` names, so a new
 * field is safe until someone declares otherwise.
 */
export interface TemplateFields {
  /** Templates, which the kind renders. */
  rendered?: readonly string[];
  /** Of these rendered fields, only what follows the first such separator is a template. */
  renderedAfter?: Readonly<Record<string, string>>;
  /** These take CEL in `${{ }}`, which the kind checks. A `{{` without its `$` is free text. */
  expressions?: readonly string[];
  /** Free text, in which `{{` means itself. */
  text?: readonly string[];
  /** For refused fields in which people expect a template to work: what does work. */
  instead?: Readonly<Record<string, string>>;
}

export function hasTemplateText(text: string): boolean {
  return text.includes("{{");
}

/** The paths of the strings that these fields name in a spec, field by field. None of them may have a `**`. */
export function stringsAt(spec: Json, fields: readonly string[]): Path[] {
  const follow = (value: Json | undefined, [step, ...rest]: string[], path: Path): Path[] => {
    if (step === undefined) return typeof value === "string" ? [path] : [];
    const keys =
      step !== "*" ? [step] : Array.isArray(value) ? [...value.keys()] : isObject(value) ? Object.keys(value) : [];
    return keys.flatMap((key) => follow(at(value, key), rest, [...path, key]));
  };
  return fields.flatMap((field) => follow(spec, field.split("."), []));
}
