import type { HookRefusal } from "../../model/hook.ts";
import type { Reason } from "../../model/problem.ts";
import { reportFault } from "../consume.ts";
import type { Context } from "../context.ts";
import { KEYS } from "../store/tables.ts";

const MOST_SHOWN = 5;
const LONGEST_MESSAGE = 500;
const KEPT_MS = 7 * 24 * 60 * 60_000;
const BETWEEN_WRITES_MS = 1000;

interface Unwritten {
  count: number;
  last: HookRefusal[];
}

/** Anyone can cause a refusal. So a process writes those of one Webhook at most once a second, and gathers them meanwhile. */
export class RefusalLog {
  readonly #ctx: Context;
  /** Has an entry for each Webhook whose pause between two writes has not ended. */
  readonly #unwritten = new Map<string, Unwritten>();

  constructor(ctx: Context) {
    this.#ctx = ctx;
  }

  /** It never fails, since the sender must hear of the refusal in any case. */
  async add(webhook: string, { code, message }: Reason): Promise<void> {
    const refusal = { at: this.#ctx.now(), reason: { code, message: message.slice(0, LONGEST_MESSAGE) } };
    const waiting = this.#unwritten.get(webhook);
    if (!waiting) return this.#write(webhook, { count: 1, last: [refusal] });
    waiting.count++;
    waiting.last = [refusal, ...waiting.last].slice(0, MOST_SHOWN);
  }

  async #write(webhook: string, { count, last }: Unwritten): Promise<void> {
    const ctx = this.#ctx;
    const next: Unwritten = { count: 0, last: [] };
    this.#unwritten.set(webhook, next);
    ctx.log.warn({ webhook, requests: count, reason: last[0]?.reason }, "webhook refused");
    await ctx.tables.refusals
      .update(KEYS.refusals(webhook), (stored) => {
        const all = [...last, ...(stored?.last ?? [])].sort((a, b) => b.at - a.at);
        const value = { webhook, count: count + (stored?.count ?? 0), last: all.slice(0, MOST_SHOWN) };
        return [value, { expiresAt: ctx.now() + KEPT_MS }];
      })
      .catch((error: unknown) => reportFault(ctx, "hooks", error));
    const goOn = (): void => void (next.count > 0 ? this.#write(webhook, next) : this.#unwritten.delete(webhook));
    setTimeout(goOn, BETWEEN_WRITES_MS).unref();
  }
}
