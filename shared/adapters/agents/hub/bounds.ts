// Whoever holds a remote cluster holds its agent, so the hub takes an agent's answers only within these bounds.
import { unescape as percentDecoded } from "node:querystring";
import type { Bounds } from "../../kubernetes/bounds.ts";
import { FAULT_HEADER } from "../protocol.ts";

const MIB = 2 ** 20;
const MOST_FAULT_LENGTH = 300;

/** Of an answer that is passed on as it arrives: a watch, or one for Helm. */
export const MOST_STREAMED_BYTES: number = 64 * MIB;

export const AGENT_BOUNDS: Bounds = {
  answerBytes: 16 * MIB,
  heldBytes: 128 * MIB,
  discoveryBytes: 8 * MIB,
  listingBytes: 128 * MIB,
  listingPages: 2000,
  changesPerSecond: 200,
  programShare: 0.5,
  objectionTo({ statusCode = 0, headers }) {
    const fault = headers[FAULT_HEADER];
    if (fault !== undefined) {
      const said = percentDecoded(String(fault)).replace(/\p{C}/gu, " ").slice(0, MOST_FAULT_LENGTH);
      return `its agent is connected, and says: ${said}`;
    }
    // Helm would follow a redirect from the hub's own network, and unpack an answer to any size.
    if (headers.location !== undefined && statusCode >= 300) return "its agent answered with a redirect";
    if (headers["content-encoding"] !== undefined) return "its agent answered with compressed content";
    return undefined;
  },
};
