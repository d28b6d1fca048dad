import { NO_CLUSTER } from "../../model/identity.ts";
import type { OwnStatus, Reporter } from "./reporter.ts";

/** Why a read fails is said by the instance that reads. */
export const reportOnStandIns: Reporter = ({ revision }) =>
  [...revision.standIns].map(([object, { rule }]) => {
    const hasValue = revision.documents.has(object);
    const note = `${rule} stands for ${object}, which ${hasValue ? "has a value in force" : "has no value yet"}.`;
    const status: OwnStatus = {
      target: NO_CLUSTER,
      state: hasValue ? "healthy" : "listening",
      troubles: [],
      details: async () => ({ notes: [note], deliveries: {} }),
    };
    return [rule, async () => status];
  });
