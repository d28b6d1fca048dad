// `during`. Whether it is open is worked out from the clock alone, so nothing is missed while no process runs.
import type { Reader } from "../../model/reader.ts";
import { CLOCK } from "../../model/services.ts";
import { isLater, type Schedule } from "./schedule.ts";

/** How the window stands from `from` until just before `until`. */
export interface Span {
  isOpen: boolean;
  from: number;
  until: number;
}

export type TimeWindow = (time: number) => Span;

/** It is open from each start to the next end. Where a start and an end coincide, the start wins. */
export function windowOf(start: Schedule, end: Schedule): TimeWindow {
  let known: Span | undefined;
  return (time) => {
    if (known && known.from <= time && time < known.until) return known;
    const isOpen = !isLater(end.last(time), start.last(time));
    known = { isOpen, from: time, until: (isOpen ? end : start).next(time) };
    return known;
  };
}

/** The span that holds now, and when to look again, on the engine's clock. */
export function spanNow(window: TimeWindow, read: Reader): Span & { wakeAt: number } {
  const [now, calendar] = [read.now(), read.use(CLOCK).calendar()];
  const span = window(calendar);
  // After a step back the engine's clock is ahead, and runs slow. Looking too early only costs another look.
  const isAhead = now - calendar > 1000;
  return { ...span, wakeAt: isAhead ? now + Math.ceil((span.until - calendar) / 2) : span.until };
}
