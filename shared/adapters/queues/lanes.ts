// The names under which a queue keeps its lanes, and the choice of a track for a message that has no order to keep.
import type { Lane } from "../../model/queue.ts";

/** A message that has waited this long is late, and one that is out for this long is slow. */
export const LATE_MS = 1000;
export const NO_LANE: Lane = { rule: "", peer: "", isRetry: false };
/** Each track that hangs keeps a place from the other lanes of its peer. */
const MOST_TRACKS = 16;

/** What a queue knows of one lane in memory. */
export interface Track {
  /** The table may hold messages that are not in memory. */
  unread: boolean;
  /** The messages in memory whose turn has come. */
  ready: { sentAt: number }[];
  /** When the lane began, or last had a message acknowledged that was not slow. */
  quickAt: number;
}

export function nameOf({ peer, rule, isRetry }: Lane, track: number): string {
  return `${peer}\n${rule}\n${isRetry ? "retry" : ""}\n${track}`;
}

/** Format 1 names a lane by its peer alone. */
export function laneNamed(name: string): Lane {
  const [peer = "", rule = "", mark] = name.split("\n");
  return { peer, rule, isRetry: mark === "retry" };
}

/**
 * Droppable messages have no order to keep. So new ones pass a backlog of their own lane, such as the renders after an
 * edit, on a second track. They take further tracks only to pass what hangs, such as the writes to one namespace.
 */
export function nameOfFreeTrack(lane: Lane, tracks: ReadonlyMap<string, Track>): string {
  for (let track = 0; ; track++) {
    const name = nameOf(lane, track);
    const state = tracks.get(name);
    const isPassed = state && isLate(state) && (track === 0 || Date.now() - state.quickAt > LATE_MS);
    if (!isPassed || track === MOST_TRACKS - 1) return name;
  }
}

function isLate({ unread, ready }: Track): boolean {
  return unread || Date.now() - (ready[0]?.sentAt ?? Infinity) > LATE_MS;
}
