import { type CloudEvent, RESOURCE_DELETED, resourceChangeOf } from "../../model/event.ts";
import type { JsonObject } from "../../model/json.ts";
import type { Problem, Reason } from "../../model/problem.ts";
import { ADVISERS } from "../../model/rule-kind.ts";
import type { Revision } from "./revision.ts";

/** What these objects ask for, and no rule gives them. */
export function adviceOn(revision: Revision, objects: JsonObject[]): Reason[] {
  return ADVISERS.in(revision).flatMap(({ about, advise }) =>
    advise(objects.filter(({ apiVersion, kind }) => apiVersion === about.apiVersion && kind === about.kind)),
  );
}

/** The same for the resources that events carry, as the warnings of a plan. */
export function warningsOn(revision: Revision, events: CloudEvent[]): Problem[] {
  const changes = events.filter(({ type }) => type !== RESOURCE_DELETED).map(resourceChangeOf);
  const objects = changes.map((change) => change?.object).filter((object) => object !== undefined);
  return adviceOn(revision, objects).map((reason) => ({ severity: "warning", ...reason }));
}
