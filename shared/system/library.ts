import { Catalog as Index } from "../engine/catalog/catalog.ts";
import type { Revision } from "../engine/catalog/revision.ts";
import { type CloudEvent, resourceChangeOf } from "../model/event.ts";
import { checkEventOnAnyChannel } from "../model/event-check.ts";
import { parseJson, stringifyJson } from "../model/json.ts";
import { DEFAULT_LIMITS } from "../model/limits.ts";
import { describeReason, errorsOf, type Problem } from "../model/problem.ts";
import type { Plan } from "../operations/plan.ts";
import { compileFiles } from "./files.ts";
import { planOffline } from "./offline.ts";

/** Rules, templates and clusters, validated and compiled. */
export interface Catalog {
  /** As `Kind/name`. */
  readonly rules: readonly string[];
  /** As `namespace/name`. */
  readonly clusters: readonly string[];
  readonly warnings: readonly Problem[];
}

/** A CloudEvent 1.0 in its JSON form, or an event of the `cloudevents` package. */
export interface EventInput {
  specversion: string;
  id: string;
  source: string;
  type: string;
  [attribute: string]: unknown;
}

export class CatalogError extends Error {
  override readonly name = "CatalogError";
  readonly problems: Problem[];

  constructor(problems: Problem[]) {
    super(errorsOf(problems).map(describeReason).join("\n"));
    this.problems = problems;
  }
}

const compiled = new WeakMap<Catalog, { revision: Revision; index: Index }>();

/** Reads files and folders of YAML. Rejects with an error whose `problems` give each fault's file, line and column. */
export async function loadCatalog(paths: string | readonly string[]): Promise<Catalog> {
  const revision = await compileFiles([paths].flat(), DEFAULT_LIMITS);
  if (errorsOf(revision.problems).length > 0) throw new CatalogError(revision.problems);
  const catalog = {
    rules: [...revision.rules.keys()],
    clusters: [...revision.clusters.keys()],
    warnings: revision.problems,
  };
  const index = new Index({ number: 1, revision: revision.id, holds: [] }, new Map([[revision.id, revision]]));
  compiled.set(catalog, { revision, index });
  return catalog;
}

/** What these events, in order, would do. It is offline and keeps nothing. Secrets are masked unless asked for. */
export async function plan(
  catalog: Catalog,
  events: readonly EventInput[],
  options: { showSecrets?: boolean } = {},
): Promise<Plan> {
  const reveal = options.showSecrets ?? false;
  const planned = await planOffline(insideOf(catalog).revision, events.map(checked), {
    limits: DEFAULT_LIMITS,
    reveal,
  });
  // Parts of it are the catalog's own objects, which the caller must not be able to alter.
  return structuredClone(planned);
}

/** The names of the EventSources that match the event. It throws for a malformed event, or when a script fails. */
export function matchEvent(catalog: Catalog, event: EventInput): string[] {
  const valid = checked(event);
  const change = resourceChangeOf(valid);
  return insideOf(catalog)
    .index.sourcesFor(valid)
    .filter(({ title }) => title === undefined)
    .filter((source) => !change || (change.object && !source.missOf(change.object, (_script, run) => run())))
    .map(({ name }) => name);
}

function checked(event: EventInput): CloudEvent {
  return checkEventOnAnyChannel(parseJson(stringifyJson(event ?? null)), DEFAULT_LIMITS, Date.now());
}

function insideOf(catalog: Catalog): { revision: Revision; index: Index } {
  const inside = compiled.get(catalog);
  if (!inside) throw new TypeError("the catalog must be what loadCatalog resolved to");
  return inside;
}
