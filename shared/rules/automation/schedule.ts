// When a cron schedule fires in a time zone. A time that summer time skips fires at the moment of the change. One that comes
// twice fires the first time, unless the schedule names every hour.
//
// A wall time here is the local date and time, written as if it were UTC.

import { SourceError } from "../../model/problem.ts";
import { compileCron } from "../../schema/cron.ts";
import { loadZone } from "../../template/functions/time/zone.ts";

const SECOND = 1000;
const DAY = 24 * 3600 * SECOND;
/** Longer than any schedule rests, such as one for 29 February. */
const LONGEST_REST = 30 * 366 * DAY;

export interface Firing {
  at: number;
  /** Tells apart the firings that a change of the clocks has put at one moment. */
  wall: number;
}

export interface Schedule {
  /** The last firing up to this time. */
  last(time: number): Firing;
  /** The first firing after it. */
  next(time: number): number;
}

/** Throws a SourceError. */
export async function compileSchedule(text: string, timeZone: string): Promise<Schedule> {
  const fields = text.trim().split(/\s+/);
  if (fields.length > 6)
    throw new SourceError(
      "Syntax",
      `"${text}" has ${fields.length} fields; a cron schedule has five, or six with seconds first`,
    );
  const nextWall = await compileCron(text, { utcOffset: 0 });
  const isHourly = /^(?:\*|\*\/1|0-23|@hourly)$/.test(fields.at(-4) ?? text.trim());
  const zone = loadZone(timeZone);
  const offsetAt = (time: number): number => zone.offset(Math.floor(time / SECOND)) * SECOND;
  const lastWall = (wall: number): number =>
    nextWall(lastWhere(wall - LONGEST_REST, wall, (time) => nextWall(time) <= wall));

  /** The first moment of another offset within a day of this time, if the clocks change then. */
  const changeNear = (time: number): number | undefined => {
    const before = offsetAt(time - DAY);
    return before === offsetAt(time + DAY)
      ? undefined
      : lastWhere(time - DAY, time + DAY, (each) => offsetAt(each) === before) + SECOND;
  };
  const firingsOf = (wall: number): Firing[] => {
    if (wall === Infinity) return [];
    const offsets = new Set([offsetAt(wall - DAY), offsetAt(wall + DAY)]);
    const moments = [...offsets].map((offset) => wall - offset).filter((time) => time + offsetAt(time) === wall);
    const kept = moments.length === 0 ? [changeNear(wall) ?? wall] : isHourly ? moments : moments.slice(0, 1);
    return kept.map((at) => ({ at, wall }));
  };
  /** Near a change of the clocks, the nearest firing may lie on either side of that change. */
  const wallsNear = (time: number): number[] => {
    const change = changeNear(time);
    const edges = change === undefined ? [] : [change - SECOND, change].map((each) => change - SECOND + offsetAt(each));
    return [time + offsetAt(time), ...edges];
  };
  return {
    last: (time) =>
      wallsNear(time)
        .flatMap((wall) => firingsOf(lastWall(wall)))
        .filter(({ at }) => at <= time)
        .reduce((last, each) => (isLater(each, last) ? each : last), { at: -Infinity, wall: -Infinity }),
    next: (time) =>
      Math.min(
        ...wallsNear(time)
          .flatMap((wall) => firingsOf(nextWall(wall)))
          .map(({ at }) => (at > time ? at : Infinity)),
      ),
  };
}

export function isLater(a: Firing, b: Firing): boolean {
  return a.at > b.at || (a.at === b.at && a.wall > b.wall);
}

/** The last whole second from `low` to `high` for which `holds` does. It holds up to some point, and then never again. */
function lastWhere(low: number, high: number, holds: (time: number) => boolean): number {
  let [yes, no] = [Math.floor(low / SECOND), Math.floor(high / SECOND) + 1];
  while (no - yes > 1) {
    const middle = Math.floor((yes + no) / 2);
    if (holds(middle * SECOND)) yes = middle;
    else no = middle;
  }
  return yes * SECOND;
}
