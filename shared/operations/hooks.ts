// How the Webhooks are doing, for `status`, `explain` and the console.
import type { Catalog } from "../engine/catalog/catalog.ts";
import { namesChannel } from "../engine/catalog/hook-channels.ts";
import { subscriptionsOf, triggersOf } from "../engine/catalog/roles.ts";
import type { Context } from "../engine/context.ts";
import { hooksOf, troubleOfHook } from "../engine/hooks/find.ts";
import { KEYS } from "../engine/store/tables.ts";
import { counted } from "../model/counted.ts";
import { type Hook, type HookStatus, hookChannel } from "../model/hook.ts";
import { timestampOf } from "../model/kubernetes.ts";

const KIND = "Webhook/";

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

/** For `explain --rule Webhook/NAMESPACE/NAME`. Undefined where that names no Webhook. */
export async function describeHook(ctx: Context, catalog: Catalog, key = ""): Promise<string[] | undefined> {
  const hook = key.startsWith(KIND) ? hooksOf(catalog.revision).get(key.slice(KIND.length)) : undefined;
  if (!hook) return undefined;
  const { path, rules, reason, refused, refusals } = await statusOf(ctx, catalog, hook);
  return [
    `${key} listens at POST ${path}.`,
    rules.length > 0
      ? `Its events reach ${rules.join(", ")}.`
      : `No rule names its channel, ${hookChannel(hook.name)}.`,
    ...(reason ? [`It refuses every request: ${reason.message}.`] : []),
    `It has lately refused ${counted(refused, "request")}.`,
    ...refusals.map((refusal) => `${timestampOf(refusal.at)}: ${refusal.reason.message}`),
  ];
}
