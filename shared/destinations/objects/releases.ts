import type { Takeover } from "../../model/manifest.ts";
import { objectKey } from "../../model/objects.ts";
import type { Reason } from "../../model/problem.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Releases } from "./attempt.ts";

const NEEDS_CLUSTER = "a directory cannot hold a Helm release; deliver it to a cluster";

/** For a destination without an API server. */
export const NO_RELEASES: Releases = {
  async deliver({ inventory }, { key, release }) {
    inventory.delete(key);
    if (release?.chart) throw new Refusal("Invalid", NEEDS_CLUSTER);
    return "unchanged";
  },
  withdraw: async () => "forgotten",
  describe: () => Promise.reject(new Refusal("Invalid", NEEDS_CLUSTER)),
  takeOver: () => Promise.reject(new Refusal("Invalid", NEEDS_CLUSTER)),
};

export async function takeOverRelease(
  releases: () => Promise<Releases>,
  { object, owner }: Takeover,
  signal: AbortSignal,
): Promise<Reason | undefined> {
  try {
    if (owner) await (await releases()).takeOver(object, owner, signal);
    return undefined;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { code: error.code, message: `${objectKey(object)}: ${error.message}` };
  }
}
