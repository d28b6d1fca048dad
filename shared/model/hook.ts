// A Webhook, compiled: an address that turns the requests of one sender into events.
import type { Document } from "./document.ts";
import type { CloudEvent } from "./event.ts";
import type { ObjectRef } from "./objects.ts";
import { declareSlot, type Slot } from "./offer.ts";
import type { Reason } from "./problem.ts";

const CHANNELS = "hooks/";

/** Of the Webhook `NAMESPACE/NAME`. With a slash before it, it is the path too. */
export function hookChannel(name: string): string {
  return CHANNELS + name;
}

export function isHookChannel(channel: unknown): channel is string {
  return typeof channel === "string" && channel.startsWith(CHANNELS);
}

/** By their names in lower case. */
export type HookHeaders = Record<string, string>;

export interface HookRequest {
  headers: HookHeaders;
  /** Reads up to a limit, which `flag` names. A request that cannot be genuine is never asked, and so costs no memory. */
  body(limit: number, flag: string): Promise<Uint8Array>;
}

export interface Genuine {
  events: CloudEvent[];
  /** A hash of all that the proof covers, where the sender signs each try anew. A request with the same is a replay. */
  signed: string | undefined;
}

export interface Hook {
  /** `NAMESPACE/NAME`. */
  name: string;
  secret: ObjectRef;
  /** The values that a proof may be made with, or why this Secret gives none. */
  secretsIn(secret: Document | undefined): string[] | Reason;
  /** The checked events of a genuine request. It throws an EventError, which quotes nothing of the request. */
  receive(request: HookRequest, secrets: string[], nowMs: number): Promise<Genuine>;
  /** The same for a saved body, of which no proof is asked. Its errors may quote the body. */
  rehearse(body: Uint8Array, headers: HookHeaders, nowMs: number): CloudEvent[];
}

export const HOOKS: Slot<Hook> = declareSlot();

export interface HookRefusal {
  at: number;
  reason: Reason;
}

export interface HookStatus {
  /** `NAMESPACE/NAME`. */
  webhook: string;
  path: string;
  /** The rules that name its channel. */
  rules: string[];
  /** Why it refuses every request, if it does. */
  reason?: Reason | undefined;
  /** How many requests it has refused. The count starts again after a week without one. */
  refused: number;
  /** The last few, the newest first. */
  refusals: HookRefusal[];
}
