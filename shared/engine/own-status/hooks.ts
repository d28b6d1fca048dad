import { counted } from "../../model/counted.ts";
import { type Hook, type HookStatus, hookChannel } from "../../model/hook.ts";
import { NO_CLUSTER } from "../../model/identity.ts";
import { timestampOf } from "../../model/kubernetes.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { namesChannel } from "../catalog/hook-channels.ts";
import { subscriptionsOf, triggersOf } from "../catalog/roles.ts";
import type { Context } from "../context.ts";
import { hooksOf, troubleOfHook } from "../hooks/find.ts";
import { KEYS } from "../store/tables.ts";
import type { OwnStatus, Reporter } from "./reporter.ts";

export const reportOnHooks: Reporter = (catalog) =>
  [...hooksOf(catalog.revision).values()].map((hook) => [
    keyOf(hook.name),
    async (ctx) => ownStatusOf(await statusOf(ctx, catalog, hook)),
  ]);

function keyOf(webhook: string): string {
  return `Webhook/${webhook}`;
}

/** With their refusals as data. */
export function hookStatuses(ctx: Context, catalog: Catalog): Promise<HookStatus[]> {
  return Promise.all([...hooksOf(catalog.revision).values()].map((hook) => statusOf(ctx, catalog, hook)));
}

async function statusOf(ctx: Context, { revision, bindings }: Catalog, hook: Hook): Promise<HookStatus> {
  const channel = hookChannel(hook.name);
  const [reason, stored] = await Promise.all([
    troubleOfHook(ctx, revision, hook),
    ctx.tables.refusals.get(KEYS.refusals(hook.name)),
  ]);
  const listening = [...bindings.values()].filter(({ rule }) =>
    [...subscriptionsOf(rule), ...triggersOf(rule, "outside event")].some(({ source }) =>
      namesChannel(source, channel),
    ),
  );
  return {
    webhook: hook.name,
    path: `/${channel}`,
    rules: listening.map(({ rule }) => rule.key),
    reason,
    refused: stored?.value.count ?? 0,
    refusals: stored?.value.last ?? [],
  };
}

function ownStatusOf({ webhook, path, rules, reason, refused, refusals }: HookStatus): OwnStatus {
  const notes = [
    `${keyOf(webhook)} listens at POST ${path}.`,
    rules.length > 0 ? `Its events reach ${rules.join(", ")}.` : `No rule names its channel, ${hookChannel(webhook)}.`,
    ...(reason ? [`It refuses every request: ${reason.message}.`] : []),
    `It has lately refused ${counted(refused, "request")}.`,
    ...refusals.map((refusal) => `${timestampOf(refusal.at)}: ${refusal.reason.message}`),
  ];
  return {
    target: NO_CLUSTER,
    state: reason ? "failed" : "listening",
    details: async () => ({ notes, deliveries: {} }),
    troubles: reason ? [{ subject: "", cluster: NO_CLUSTER, status: "failed", reason, since: 0 }] : [],
  };
}
