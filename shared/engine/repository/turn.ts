import type { Context } from "../context.ts";
import { endTurn, extendTurn, takeTurn } from "../sweep/tasks.ts";

/** How long the others wait for a replica that was killed. */
const TURN_MS = 10_000;
/** Between looks at a task that is another replica's to do. */
export const ELSEWHERE_MS = 1000;

/**
 * Runs a task's work in one replica at a time, and gives when the task is due again. It only spares the host: a replica that
 * is paused for longer than its turn works beside the next, so the work must fence its own writes.
 */
export async function inOneReplica(
  ctx: Context,
  name: string,
  work: () => Promise<number | undefined>,
): Promise<number | undefined> {
  if ((await takeTurn(ctx, name, TURN_MS)) !== undefined) return ctx.now() + ELSEWHERE_MS;
  let extended = Promise.resolve();
  // A turn that cannot be extended runs out.
  const timer = setInterval(() => {
    extended = extendTurn(ctx, name, TURN_MS).catch(() => {});
  }, TURN_MS / 3);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    await extended;
    await endTurn(ctx, name);
  }
}
