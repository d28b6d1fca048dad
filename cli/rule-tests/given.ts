import { compileRevision, type Revision } from "../../shared/engine/catalog/revision.ts";
import { type JsonObject, stringifyJson } from "../../shared/model/json.ts";
import type { Limits } from "../../shared/model/limits.ts";
import { objectKey, refOf } from "../../shared/model/objects.ts";
import { errorsOf } from "../../shared/model/problem.ts";
import { compileFiles } from "../../shared/system/files.ts";
import { KINDS } from "../../shared/system/kinds.ts";

/** The rules with a test's `given` objects. One that a document stands for is taken as what that document's store holds. */
export async function compileWithGiven(
  paths: string[],
  { file, given }: { file: string; given: JsonObject[] },
  limits: Limits,
): Promise<Revision> {
  const entries = given.map((object, index) => ({
    object,
    key: objectKey(refOf(object)),
    source: { path: `${file} (spec.given[${index}])`, text: stringifyJson(object, 2) },
  }));
  const sources = entries.map(({ source }) => source);
  const whole = await compileFiles(paths, limits, sources);
  const stored = entries.filter(({ key }) => whole.standIns.has(key));
  // Each of those counts as a duplicate here. The other errors, such as that of a file that is missing, must not be lost.
  const problems = whole.problems.filter(({ code }) => stored.length === 0 || code !== "Duplicate");
  if (stored.length === 0 || errorsOf(problems).length > 0) return { ...whole, problems };
  const files = whole.source.files.filter((each) => !stored.some(({ source }) => source === each));
  const fetched = Object.fromEntries(stored.map(({ key, object }) => [key, object]));
  return compileRevision({ ...whole.source, files, fetched }, KINDS, limits);
}
