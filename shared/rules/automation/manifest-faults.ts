// What an expression may have left wrong in a manifest. No message quotes a value or a key, which may be secret.

import { nameFault } from "../../helpers/names.ts";
import { at, type Json, type JsonObject, objectAt } from "../../model/json.ts";
import { refOf } from "../../model/objects.ts";

type Fault = [field: string, fault: string];

/** The maps of these core kinds, like labels and annotations, hold strings alone. */
const STRING_MAPS: Record<string, string[]> = { ConfigMap: ["data", "binaryData"], Secret: ["data", "stringData"] };

export function faultOfManifest(manifest: JsonObject): Fault | undefined {
  return faultOfName(manifest) ?? faultOfStringMaps(manifest);
}

function faultOfName(manifest: JsonObject): Fault | undefined {
  for (const field of ["name", "namespace"]) {
    const value = at(manifest, "metadata", field);
    const advice = adviceOn(value);
    if (advice) return [`metadata.${field}`, `it must be a string, and is ${advice}`];
    // An empty namespace would mean "default".
    if (value === "" || (field === "name" && !value)) return [`metadata.${field}`, "it is empty"];
  }
  const [, field, fault] = /^(metadata\.\w+)?\s*(.*)$/s.exec(nameFault(refOf(manifest)) ?? "") ?? [];
  if (!fault) return undefined;
  return field ? [field, `it ${fault}; dnsName() makes a valid name of any text`] : ["kind", fault];
}

function faultOfStringMaps(manifest: JsonObject): Fault | undefined {
  const { apiVersion, kind } = refOf(manifest);
  const own = apiVersion === "v1" && Object.hasOwn(STRING_MAPS, kind) ? (STRING_MAPS[kind] ?? []) : [];
  for (const field of ["metadata.labels", "metadata.annotations", ...own]) {
    const advice = Object.values(objectAt(manifest, ...field.split(".")))
      .map(adviceOn)
      .find(Boolean);
    if (advice) return [field, `each value must be a string, and one is ${advice}`];
  }
  return undefined;
}

/** What stands in place of a string, and how to make one. Null counts as absent. */
function adviceOn(value: Json | undefined): string | undefined {
  if (typeof value === "string" || value === null || value === undefined) return undefined;
  if (typeof value === "object")
    return `${Array.isArray(value) ? "a list" : "a map"}; read one part of it, or write it whole with toJson()`;
  return `${typeof value === "boolean" ? "true or false" : "a number"}; string() makes a string, and so do quotes around a fixed value`;
}
