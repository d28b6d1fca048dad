// The one way in which a document gives a status of its own to `status`, `explain`, the console and the management cluster.

import type { Catalog } from "../catalog/catalog.ts";
import type { Context } from "../context.ts";
import { reportOnHooks } from "./hooks.ts";
import { reportOnReceivers } from "./receivers.ts";
import type { OwnStatus, Reporter } from "./reporter.ts";
import { reportOnStandIns } from "./stand-ins.ts";

const REPORTERS: Reporter[] = [reportOnHooks, reportOnReceivers, reportOnStandIns];

type Looks = ReadonlyMap<string, (ctx: Context) => Promise<OwnStatus>>;

const known = new WeakMap<Catalog, Looks>();

/** By the key of each document that has a status of its own. */
export function ownStatuses(catalog: Catalog): Looks {
  const looks = known.get(catalog) ?? new Map(REPORTERS.flatMap((report) => report(catalog)));
  known.set(catalog, looks);
  return looks;
}

export async function ownStatusOf(ctx: Context, catalog: Catalog, key: string): Promise<OwnStatus | undefined> {
  return ownStatuses(catalog).get(key)?.(ctx);
}

export async function ownNotesOf(ctx: Context, catalog: Catalog, key: string): Promise<string[]> {
  const status = await ownStatusOf(ctx, catalog, key);
  return status ? (await status.details()).notes : [];
}
