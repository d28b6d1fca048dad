// What a Webhook makes of a saved body, for `plan` and RuleTests.
import { didYouMean } from "../shared/helpers/suggest.ts";
import type { CloudEvent } from "../shared/model/event.ts";
import { HOOKS, type HookHeaders } from "../shared/model/hook.ts";
import type { Offer } from "../shared/model/offer.ts";

export interface SavedRequest {
  /** `NAMESPACE/NAME`. */
  webhook: string;
  body: string;
  headers: HookHeaders;
}

/** `at` is the time of the plan. A body that the Webhook would refuse throws its EventError. */
export function rehearse(
  revision: { offers: Offer[] },
  { webhook, body, headers }: SavedRequest,
  at = 0,
): CloudEvent[] {
  const hooks = HOOKS.in(revision);
  const hook = hooks.find(({ name }) => name === webhook);
  if (!hook) {
    const names = hooks.map(({ name }) => name);
    const advice = didYouMean(webhook, names) || (names.length > 0 ? `; there is ${names.join(", ")}` : "");
    throw new Error(`the rules have no Webhook ${webhook}${advice}`);
  }
  const lowered = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]);
  return hook.rehearse(Buffer.from(body), Object.fromEntries(lowered), Math.max(at, Date.now()));
}
