import { EventError, timeOf } from "../../model/event-check.ts";
import { at, type Json, type JsonObject, textAt } from "../../model/json.ts";
import type { Limits } from "../../model/limits.ts";
import { checkCount, type Mapping } from "./mapping.ts";

function foreign(lack: string): never {
  throw new EventError("Malformed", `${lack}: is it from Alertmanager?`);
}

/** `preset: alertmanager`. A body that says "firing" can hold resolved alerts, so each goes by its own status. */
export function alertmanagerMapping(limits: Limits): Mapping {
  return {
    isBatch: true,
    // An alert may have been firing for weeks.
    datesBody: false,
    drafts({ body }) {
      const alerts = at(body, "alerts");
      if (!Array.isArray(alerts)) foreign('the body has no list "alerts"');
      checkCount(alerts, limits);
      return alerts.map(draftOf);
    },
  };
}

function draftOf(alert: Json, index: number): JsonObject {
  const [status, fingerprint, startsAt] = [
    textAt(alert, "status"),
    textAt(alert, "fingerprint"),
    textAt(alert, "startsAt"),
  ];
  if (status !== "firing" && status !== "resolved") foreign(`alerts[${index}].status is neither firing nor resolved`);
  if (!fingerprint) foreign(`alerts[${index}] has no fingerprint`);
  const startMs = timeOf({ time: startsAt }) ?? foreign(`alerts[${index}].startsAt is no time`);
  const isResolved = status === "resolved";
  return {
    type: `alertmanager.alert.${status}`,
    subject: fingerprint,
    id: `${fingerprint}-${startMs}-${status}`,
    time: (isResolved && textAt(alert, "endsAt")) || startsAt,
    // The start names one episode. Its end comes after all its repeats, and before the next episode.
    sequence: `${Math.max(0, startMs)}${Number(isResolved)}`,
    data: alert,
  };
}
