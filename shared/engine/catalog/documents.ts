import type { Document, Report, SourceFile } from "../../model/document.ts";
import { at, isObject, type Json, type JsonObject, type Path } from "../../model/json.ts";
import type { Limits } from "../../model/limits.ts";
import { isSecret, mayDeclareSecret, objectKey, refOf } from "../../model/objects.ts";
import { type Reason, SourceError } from "../../model/problem.ts";
import { formatPath } from "../../schema/check.ts";
import { markerAdvice } from "../../schema/marker-slips.ts";
import type { YamlDocument } from "../../template/yaml/read.ts";
import { readInPieces } from "./file-pieces.ts";

/** The objects in a YAML or JSON file. A list, as `kubectl get -o yaml` prints it, gives its items. */
export function readDocuments({ path: file, text }: SourceFile, limits: Limits, report: Report): Document[] {
  const collect = (yaml: YamlDocument, value: Json, base: Path): Document[] => {
    if (!isObject(value) || typeof value.apiVersion !== "string" || typeof value.kind !== "string") {
      const location = { file, ...yaml.position(base) };
      report.error("NotAnObject", location, "this is not a Kubernetes object: it needs an apiVersion and a kind");
      return [];
    }
    if (value.kind.endsWith("List") && Array.isArray(value.items)) {
      return value.items.flatMap((item, index) => collect(yaml, item, [...base, "items", index]));
    }
    return [
      {
        ref: refOf(value),
        object: value,
        locate: (path, inner) => ({ file, ...yaml.position([...base, ...path], inner) }),
        origin: "files",
        locateKey: (path) => ({ file, ...yaml.keyPosition([...base, ...path]) }),
      },
    ];
  };
  try {
    return readInPieces({ path: file, text }, limits).flatMap((yaml) => collect(yaml, yaml.value, []));
  } catch (error) {
    if (!(error instanceof SourceError)) throw error;
    const location = { file, ...(error.position ?? { line: 1, column: 1 }) };
    report.error(error.code, location, error.describe(mayDeclareSecret(text)) + markerAdvice(text, location.line));
    return [];
  }
}

/** An object that was read from a cluster. Its places are written `Kind/name:field`, and count from the field's start. */
export function liveDocument(object: JsonObject): Document {
  const ref = refOf(object);
  const locate: Document["locate"] = (path, inner) => ({
    file: `${objectKey(ref)}:${formatPath(path)}`,
    line: 1,
    column: 1,
    ...inner,
  });
  return { ref, object, origin: "cluster", locate, locateKey: (path) => locate(path) };
}

/** The `objectKey` of the live document that a problem is in. */
export function objectOf({ location }: Reason): string {
  return location?.file.split(":", 1)[0] ?? "";
}

/** Checks what an API server would check of any object, and of a ConfigMap's or Secret's data. */
export function checkObject(document: Document, report: Report): void {
  const { ref, object } = document;
  const complain = (path: Path, fault: string): void =>
    report.error("InvalidField", document.locate(path), `${formatPath(path)} ${fault}`);
  for (const path of [
    ["metadata", "name"],
    ["metadata", "namespace"],
  ]) {
    if (typeof (at(object, ...path) ?? "") !== "string") complain(path, "must be a string; put it in quotes");
  }
  const maps = [["metadata", "labels"]];
  if (ref.apiVersion === "v1" && (ref.kind === "ConfigMap" || ref.kind === "Secret"))
    maps.push(["data"], ["stringData"]);
  for (const path of maps) {
    const map = at(object, ...path) ?? {};
    if (!isObject(map)) complain(path, "must be a map");
    for (const [key, value] of Object.entries(isObject(map) ? map : {})) {
      if (typeof value !== "string" && value !== null) {
        complain([...path, key], "must be a string; put it in quotes, or start it with |");
      } else if (isSecret(ref) && path[0] === "data" && !/^[A-Za-z0-9+/\s]*={0,2}\s*$/.test(value ?? "")) {
        complain([...path, key], "must be base64; use stringData for plain text");
      }
    }
  }
}
