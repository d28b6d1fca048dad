// A revision's Webhooks, and their secrets.

import { Cache, onceForEach } from "../../helpers/cache.ts";
import { ClusterError } from "../../model/cluster.ts";
import { HOOKS, type Hook } from "../../model/hook.ts";
import { objectKey } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import { findObject } from "../catalog/reads.ts";
import type { Revision } from "../catalog/revision.ts";
import { notFetched } from "../catalog/stand-ins.ts";
import type { Context } from "../context.ts";

type Secrets = string[] | Reason;

const secrets = new WeakMap<Revision, Cache<Secrets>>();

/** By `NAMESPACE/NAME`. */
export const hooksOf: (revision: Revision) => ReadonlyMap<string, Hook> = onceForEach(
  (revision: Revision) => new Map(HOOKS.in(revision).map((hook) => [hook.name, hook])),
);

/** Anyone can send a request, so a Secret that is in the management cluster is not read for each. */
export function secretsOf(ctx: Context, revision: Revision, hook: Hook): Promise<Secrets> {
  const cache = secrets.get(revision) ?? new Cache<Secrets>(ctx.now, ctx.settings.cacheMs);
  secrets.set(revision, cache);
  return cache.get(hook.name, async () => {
    try {
      const { document } = await findObject(ctx, revision, hook.secret);
      const awaited = !document && revision.standIns.get(objectKey(hook.secret));
      return awaited ? notFetched(awaited) : hook.secretsIn(document);
    } catch (error) {
      if (!(error instanceof ClusterError)) throw error;
      return { code: error.code, message: `cannot read ${objectKey(hook.secret)}: ${error.message}` };
    }
  });
}

/** Why the Webhook refuses every request, if it does. */
export async function troubleOfHook(ctx: Context, revision: Revision, hook: Hook): Promise<Reason | undefined> {
  const found = await secretsOf(ctx, revision, hook);
  return Array.isArray(found) ? undefined : found;
}
