// The proofs that Webhooks have accepted, kept for as long as their time would let them in again.

import type { CloudEvent } from "../../model/event.ts";
import { hookChannel, isHookChannel } from "../../model/hook.ts";
import type { Ingest } from "../../model/operations.ts";
import type { Context } from "../context.ts";
import { KEYS } from "../store/tables.ts";

/** A proof's time may be 5 minutes ahead, and holds for 5 more. The rest is for clocks that differ. */
const KEPT_MS = 15 * 60_000;
/** No Webhook can make an event of this type, and nothing else can use a Webhook's channel. */
const PROOF_ACCEPTED = "dev.fairlead.proof.accepted";

/** Is called once all events of the request are durable. `proof` is a keyed hash. */
export type KeepProof = (proof: string, webhook: string) => Promise<unknown>;

export async function wasAccepted({ tables }: Context, proof: string): Promise<boolean> {
  return (await tables.proofs.get(KEYS.proof(proof))) !== undefined;
}

export function storeProof(ctx: Context, proof: string): Promise<void> {
  return ctx.tables.proofs.set({ proof }, { expiresAt: ctx.now() + KEPT_MS });
}

/** For a receiver that may not write the store: `evaluate` stores the proof. */
export function queueProofs(ingest: Ingest): KeepProof {
  return (proof, webhook) => {
    const channel = hookChannel(webhook);
    return ingest([{ specversion: "1.0", type: PROOF_ACCEPTED, id: proof, source: channel, subject: proof, channel }]);
  };
}

/** The proof that an event of `queueProofs` brings. Undefined for any other event. */
export function queuedProofIn({ type, channel, id }: CloudEvent): string | undefined {
  return type === PROOF_ACCEPTED && isHookChannel(channel) ? id : undefined;
}
