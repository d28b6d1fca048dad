// How long a message is tried, be it a Notification's notice or a delivery.

import type { Reason } from "../../model/problem.ts";
import { HOUR_MS } from "../settings.ts";

export const TRIED_MS = 24 * HOUR_MS;

/** The reason of the dead letter, from that of the last try. */
export function triedInVain({ code, message }: Reason): Reason {
  return { code, message: `it was tried for a day: ${message}` };
}
