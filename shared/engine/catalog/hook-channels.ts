// A Webhook's events reach only the sources that name its channel literally. No wildcard lets them in by accident.
import { onceForEach } from "../../helpers/cache.ts";
import { textsOf } from "../../match/messaging.ts";
import type { Reason } from "../../model/problem.ts";
import type { Source } from "../../model/source.ts";

/** A bar that is in no group. */
const BETWEEN_ALTERNATIVES = /\|(?![^(]*\))/;

const channelsNamedBy = onceForEach((source: Source): Set<string> => {
  const alternatives = source.messages.flatMap((entry) => entry.channel?.split(BETWEEN_ALTERNATIVES) ?? []);
  return new Set(alternatives.filter((each) => !each.endsWith(".*")).flatMap(textsOf));
});

export function namesChannel(source: Source, channel: string): boolean {
  return channelsNamedBy(source).has(channel);
}

export function channelNotNamed(title: string, channel: string): Reason {
  const message = `${title} does not name the channel "${channel}" literally, which it must to get a Webhook's events`;
  return { code: "ChannelNotNamed", message };
}
