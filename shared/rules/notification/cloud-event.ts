import { stringifyJson } from "../../model/json.ts";
import type { Notice, Sender } from "../../model/notification.ts";

/** The `sequence` extension compares as text. */
const SEQUENCE_DIGITS = 16;

/** Gives a function that writes a notice as a CloudEvent in structured mode. */
export async function cloudEventWriter({
  installation,
}: Sender): Promise<(notice: Notice) => { contentType: string; body: string }> {
  const { CloudEvent, CONSTANTS } = await import("cloudevents");
  return ({ id, type, subject, sequence, at, data }) => {
    const event = new CloudEvent({
      id,
      source: `fairlead/${encodeURIComponent(installation)}`,
      type: `dev.fairlead.${type}`,
      ...(subject && { subject }),
      time: new Date(at).toISOString(),
      sequence: String(sequence).padStart(SEQUENCE_DIGITS, "0"),
      datacontenttype: CONSTANTS.MIME_JSON,
      data,
    });
    // The package's own writer would fail on an integer beyond 2^53 among the outputs.
    return { contentType: CONSTANTS.DEFAULT_CE_CONTENT_TYPE, body: stringifyJson(event.toJSON()) };
  };
}
