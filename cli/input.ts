import { buffer } from "node:stream/consumers";
import { decodeText, readText } from "../shared/adapters/files/read.ts";
import { eventsOf, SENDER_NAMES, senderNamed } from "../shared/adapters/webhooks/senders.ts";
import { type CloudEvent, resourceEvent } from "../shared/model/event.ts";
import { checkEventOnAnyChannel } from "../shared/model/event-check.ts";
import type { HookHeaders } from "../shared/model/hook.ts";
import { at, isObject, type Json, textAt } from "../shared/model/json.ts";
import type { Limits } from "../shared/model/limits.ts";
import type { Offer } from "../shared/model/offer.ts";
import { describeReason, messageOf, SourceError } from "../shared/model/problem.ts";
import { languageOf, readYaml } from "../shared/template/yaml/read.ts";
import { rehearse } from "./saved-bodies.ts";

async function readInput(file: string): Promise<string> {
  return file === "-" ? decodeText(await buffer(process.stdin)) : readText(file);
}

/** The values in a JSON or YAML file, or in standard input for `-`. An array and a Kubernetes List give their items. */
export async function readValues(file: string, limits: Limits, secret = false): Promise<Json[]> {
  let text = "";
  try {
    text = await readInput(file);
    // An event's data may nest to the limit, inside the event, inside a batch.
    return readYaml(text, { ...limits, nesting: limits.nesting + 2 }, languageOf(file)).flatMap(({ value }) => {
      const items = textAt(value, "kind").endsWith("List") ? at(value, "items") : value;
      return Array.isArray(items) ? items : [value];
    });
  } catch (error) {
    if (!(error instanceof SourceError)) throw new Error(`cannot read ${file}: ${messageOf(error)}`, { cause: error });
    const location = { file, ...(error.position ?? { line: 1, column: 1 }) };
    throw new Error(
      describeReason({ code: error.code, message: error.describe(secret || text.includes("Secret")), location }),
    );
  }
}

export interface Placement {
  /** For an error. */
  where: string;
  /** The value is a manifest, to be taken as the `number`th event: a change to it, or its deletion. */
  resource: boolean;
  deleted?: boolean | undefined;
  number: number;
  /** Unless the event says. */
  cluster?: string | undefined;
  channel?: string | undefined;
  /** The time of the plan, up to which an event may lie in the future. */
  at?: number | undefined;
}

/** An event for an offline run, checked as ingest would check it. */
export function eventFrom(value: Json, placement: Placement, limits: Limits): CloudEvent {
  const { where, resource, deleted = false, number, cluster, channel, at = 0 } = placement;
  const about = { id: `resource-${number}`, source: "urn:fairlead:plan", deleted };
  const event = resource && isObject(value) ? resourceEvent(value, about) : value;
  const placed = isObject(event) ? { ...(cluster && { cluster }), ...(channel && { channel }), ...event } : event;
  try {
    // A watch would send only the object's name, so the size of an event is no limit on a resource.
    return checkEventOnAnyChannel(
      placed,
      resource ? { ...limits, eventBytes: Infinity } : limits,
      Math.max(at, Date.now()),
    );
  } catch (error) {
    throw new Error(`${where}: ${messageOf(error)}`, { cause: error });
  }
}

export interface InputFile {
  file: string;
  resource: boolean;
  /** The file is a saved body: of this Git host or registry, or for the Webhook `NAMESPACE/NAME`. */
  sender?: string;
}

async function readPayloads(file: string, name: string, limits: Limits): Promise<Json[]> {
  const sender = senderNamed(name);
  if (!sender)
    throw new Error(
      `--webhook takes NAMESPACE/NAME=FILE for a Webhook, or SENDER=FILE, where the sender is one of ${SENDER_NAMES}`,
    );
  return (await readValues(file, limits)).flatMap((payload) => {
    try {
      const events = eventsOf(sender, payload);
      if (typeof events === "string") throw new Error(`it makes no event, since ${events}`);
      return events;
    } catch (error) {
      throw new Error(`${file}: ${messageOf(error)}`, { cause: error });
    }
  });
}

export function isForWebhook(input: InputFile): input is Required<InputFile> {
  return input.sender?.includes("/") === true;
}

/** What turns saved bodies into events: the rules, and the headers that each body is taken to come with. */
export interface Webhooks {
  revision: { offers: Offer[] };
  headers: HookHeaders;
}

async function readSavedBody(
  { file, sender: webhook }: Required<InputFile>,
  { revision, headers }: Webhooks,
  at: number | undefined,
): Promise<CloudEvent[]> {
  try {
    const events = rehearse(revision, { webhook, body: await readInput(file), headers }, at);
    if (events.length === 0) console.error(`${file}: the Webhook ${webhook} makes no event of it.`);
    return events;
  } catch (error) {
    throw new Error(`${file}: ${messageOf(error)}`, { cause: error });
  }
}

/** The events and resources of these files, in order. */
export async function readEvents(
  inputs: InputFile[],
  place: Pick<Placement, "cluster" | "channel" | "at">,
  limits: Limits,
  webhooks: Webhooks,
): Promise<CloudEvent[]> {
  const events: CloudEvent[] = [];
  for (const input of inputs) {
    const { file, resource, sender } = input;
    if (isForWebhook(input)) {
      events.push(...(await readSavedBody(input, webhooks, place.at)));
      continue;
    }
    const values = await (sender === undefined ? readValues(file, limits) : readPayloads(file, sender, limits));
    if (values.length === 0 && !resource) throw new Error(`${file} holds no event`);
    const placement = { where: file, resource, ...place };
    for (const value of values) events.push(eventFrom(value, { ...placement, number: events.length + 1 }, limits));
  }
  return events;
}
