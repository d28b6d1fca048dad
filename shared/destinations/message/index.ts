import type { Destination } from "../../model/destination.ts";
import { MESSAGE, NOTICE, type Post } from "./effect.ts";
import { createPosters, type Poster } from "./poster.ts";

export function webhookDestinations(): Destination<Post>[] {
  const { postAlert, postNotice } = createPosters();
  return [destinationOf(MESSAGE.type, postAlert), destinationOf(NOTICE.type, postNotice)];
}

function destinationOf(type: string, post: Poster): Destination<Post> {
  return {
    type,
    async converge({ effect, dryRun, inventory }, signal) {
      const result = effect && !dryRun ? await post(effect.spec, signal) : undefined;
      if (result?.status !== "done") signal.throwIfAborted();
      return { status: "done", ...result, inventory, changes: [] };
    },
    describe: () => ["It posts to a webhook."],
  };
}
