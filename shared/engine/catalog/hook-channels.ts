// A Webhook's events reach only the sources that name its channel literally. No wildcard lets them in by accident.
import { textsOf } from "../../match/messaging.ts";
import type { Reason } from "../../model/problem.ts";
import type { Source } from "../../model/source.ts";

/** A bar that is in no group. */
const BETWEEN_ALTERNATIVES = /\|(?![^(]*\))/;

const named = new WeakMap<Source, Set<string>>();

export function namesChannel(source: Source, channel: string): boolean {
  if (!named.has(source)) {
    const alternatives = source.messages.flatMap((entry) => entry.channel?.split(BETWEEN_ALTERNATIVES) ?? []);
    named.set(source, new Set(alternatives.filter((each) => !each.endsWith(".*")).flatMap(textsOf)));
  }
  return named.get(source)?.has(channel) === true;
}

export function channelNotNamed(title: string, channel: string): Reason {
  const message = `${title} does not name the channel "${channel}" literally, which it must to get a Webhook's events`;
  return { code: "ChannelNotNamed", message };
}
