// Cron schedules and their time zones. Both functions throw a SourceError.
import { messageOf, SourceError } from "../model/problem.ts";

/** The first time after this one that a schedule names, or Infinity. */
export type NextRun = (after: number) => number;

export function checkTimeZone(timeZone: string): void {
  try {
    new Intl.DateTimeFormat("en", { timeZone });
  } catch {
    throw new SourceError("Syntax", `"${timeZone}" is not a time zone, such as UTC or Europe/Berlin`);
  }
}

export async function compileCron(schedule: string, where: { timezone: string } | { utcOffset: 0 }): Promise<NextRun> {
  const { Cron } = await import("croner");
  const notCron = `"${schedule}" is not a cron schedule, such as "0 2 * * SAT"`;
  // The library would take text with a colon for one date.
  if (schedule.includes(":")) throw new SourceError("Syntax", notCron);
  let cron: InstanceType<typeof Cron>;
  try {
    cron = new Cron(schedule, where);
  } catch (error) {
    throw new SourceError("Syntax", `${notCron}: ${messageOf(error)}`);
  }
  const next: NextRun = (after) => cron.nextRun(new Date(after))?.getTime() ?? Infinity;
  if (next(0) === Infinity) throw new SourceError("Syntax", `the schedule "${schedule}" names no day that exists`);
  return next;
}
