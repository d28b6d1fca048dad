import { checkTimeZone, compileCron } from "../../schema/cron.ts";
import { millisecondsOf } from "../../schema/duration.ts";
import type { ReloadSpec } from "./schema.ts";

export interface Window {
  durationMs: number;
  /** The first opening after a time. */
  opensAfter(time: number): number;
}

/** Throws a SourceError. */
export async function compileWindow({ schedule, duration, timeZone }: ReloadSpec["windows"][number]): Promise<Window> {
  checkTimeZone(timeZone);
  return { durationMs: millisecondsOf(duration), opensAfter: await compileCron(schedule, { timezone: timeZone }) };
}

/** Without windows it is always open, and never closes. */
export function windowAt(windows: Window[], now: number): { opensAt: number } | { closesAt: number | undefined } {
  if (windows.length === 0) return { closesAt: undefined };
  const spans = windows.map(({ opensAfter, durationMs }) => {
    const from = opensAfter(now - durationMs);
    return { from, to: from + durationMs };
  });
  const open = spans.filter(({ from }) => from <= now);
  if (open.length > 0) return { closesAt: Math.max(...open.map(({ to }) => to)) };
  return { opensAt: Math.min(...spans.map(({ from }) => from)) };
}
