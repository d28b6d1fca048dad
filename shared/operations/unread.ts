import type { Revision } from "../engine/catalog/revision.ts";
import { NOT_READ_YET } from "../engine/catalog/stand-ins.ts";
import type { Problem } from "../model/problem.ts";

/** A plan asks no secret store. So it says what it lacks, and what it has only from before an edit to the `running` rules. */
export function unreadWarnings({ standIns, documents, rules }: Revision, running?: Revision): Problem[] {
  return [...standIns].flatMap(([key, { rule, outline }]): Problem[] => {
    const isEdited = running && running.rules.get(rule)?.revision !== rules.get(rule)?.revision;
    if (documents.has(key) && !isEdited) return [];
    const effect = documents.has(key) ? `it goes by the last value of ${key}` : `what needs ${key} is not shown`;
    const message = `a plan asks no secret store, so ${effect}`;
    return [{ severity: "warning", code: NOT_READ_YET, message, location: outline.locate(["metadata", "name"]) }];
  });
}
