import type { Revision } from "../catalog/revision.ts";
import type { Context } from "../context.ts";

/** Whether the whole system is to write nothing. */
export function isDryRun({ settings }: Context, { source }: Revision): boolean {
  return settings.dryRun || source.dryRun === true;
}

/**
 * How soon a render is to be repeated. Otherwise: (1) a rolling update ends a dry run, and every delivery is refreshed; (2) a
 * replica of the dry run takes one more delivery; (3) nothing is written there until its next periodic check.
 * Test: "what the last replica of a dry run takes during a rolling update is delivered soon after it".
 */
export function refreshAfter(
  { settings }: Context,
  { source }: Revision,
  askedMs: number | undefined,
): number | undefined {
  return settings.dryRun && !source.dryRun ? Math.min(askedMs ?? Infinity, settings.settleMs) : askedMs;
}
