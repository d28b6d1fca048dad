import type { Places } from "../../helpers/scheduler/index.ts";

/** How many messages of one queue a process has out at most. docs/operating.md, "Fairness", tells users these numbers. */
export const PLACES: Places = { perPeer: 96, total: 768, movingLanes: 256 };
