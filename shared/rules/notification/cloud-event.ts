// Loaded on first use. A bundle gives the names of this CommonJS package only to a static import.
import { CloudEvent, CONSTANTS } from "cloudevents";
import { stringifyJson } from "../../model/json.ts";
import type { Notice, Sender } from "../../model/notification.ts";

/** The `sequence` extension compares as text. */
const SEQUENCE_DIGITS = 16;
/** Every notice has the same form, which the tests validate. */
const VALIDATES = false;

/** A notice as a CloudEvent in structured mode. */
export function writeCloudEvent(
  { id, type, subject, series, sequence, at, data }: Notice,
  { installation }: Sender,
): { contentType: string; body: string } {
  const event = new CloudEvent(
    {
      id,
      source: `fairlead/${encodeURIComponent(installation)}`,
      type: `dev.fairlead.${type}`,
      ...(subject && { subject }),
      time: new Date(at).toISOString(),
      partitionkey: series,
      sequence: String(sequence).padStart(SEQUENCE_DIGITS, "0"),
      datacontenttype: CONSTANTS.MIME_JSON,
      data,
    },
    VALIDATES,
  );
  // The package's own writer would fail on an integer beyond 2^53 among the outputs.
  return { contentType: CONSTANTS.DEFAULT_CE_CONTENT_TYPE, body: stringifyJson(event.toJSON()) };
}
