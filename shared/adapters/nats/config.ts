import { unescape as unescapeUrl } from "node:querystring";
import * as z from "zod";
import { BROKER_SECRET, BrokerError, type BrokerServer, type Brokers, type Feed } from "../../model/broker.ts";
import type { Document, Report } from "../../model/document.ts";
import { parseEventJson } from "../../model/event-check.ts";
import { isObject, type Json } from "../../model/json.ts";
import { messageOf } from "../../model/problem.ts";
import { checkSpec } from "../../schema/check.ts";

const DEFAULT_PORT = 4222;
const PEM = "-----BEGIN ";

const subject = z.string().regex(/^([^\s.>]+\.)*([^\s.>]+|>)$/, "must be a NATS subject, such as orders.*");
const streamName = z.string().regex(/^[^\s.*>/\\]+$/, "must be the name of a stream, which has no dots or wildcards");

/** Sveltos takes base64, while its documentation shows plain PEM. */
const pem = z
  .string()
  .transform((text) => (text.includes(PEM) ? text : Buffer.from(text, "base64").toString()))
  .refine((text) => text === "" || text.includes(PEM), "must be PEM, plain or in base64")
  .optional();

const authorization = z.strictObject({
  user: z.strictObject({ user: z.string().optional(), password: z.string().optional() }).optional(),
  token: z.string().optional(),
  clientCert: z
    .strictObject({ certPem: pem, keyPem: pem })
    .refine(({ certPem, keyPem }) => !certPem === !keyPem, "needs both certPem and keyPem")
    .optional(),
  rootCA: pem,
});

const block = (subjects: z.ZodString) =>
  z
    .strictObject({
      configuration: z
        .strictObject({
          url: z.string(),
          subjects: z.array(subjects).default([]),
          streams: z.array(z.strictObject({ name: streamName, subjects: z.array(subject).default([]) })).default([]),
          authorization: authorization.default({}),
        })
        .refine(({ subjects, streams }) => subjects.length + streams.length > 0, "needs subjects or streams"),
    })
    .optional();

/** In the older shape, the `subjects` of `jetstream` are the names of streams. */
const settingsSchema = z.strictObject({ nats: block(subject), jetstream: block(streamName) });

const MIXED_CASE = ["clientCert", "certPem", "keyPem", "rootCA"];

/** Sveltos reads the names of fields in any case, as Go does. */
function respelt(value: Json): Json {
  if (Array.isArray(value)) return value.map(respelt);
  if (!isObject(value)) return value;
  const spell = (name: string): string => MIXED_CASE.find((each) => each.toLowerCase() === name) ?? name;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [spell(name.toLowerCase()), respelt(item)]));
}

function misconfigured(message: string): never {
  throw new BrokerError("BrokerMisconfigured", message);
}

export const feedsOf: Brokers["feedsOf"] = (text, url) => {
  const { settings, warnings } = readSettings(text);
  const feeds: Feed[] = [];
  for (const name of ["nats", "jetstream"] as const) {
    if (!settings[name]) continue;
    const { subjects, streams, authorization, url: own } = settings[name].configuration;
    const written = serversOf(own, `${name}.configuration.url`, authorization);
    // Another way to the same broker still needs the credentials and the TLS that the Secret's URL asks for.
    const servers = url ? serversOf(url, "the cluster's URL for NATS", authorization, written[0]) : written;
    if (name === "jetstream") feeds.push(...subjects.map((stream) => ({ servers, stream, subjects: [] })));
    else if (subjects.length > 0) feeds.push({ servers, subjects: [...new Set(subjects)] });
    for (const stream of streams) feeds.push({ servers, stream: stream.name, subjects: [...new Set(stream.subjects)] });
  }
  // A misspelt block is not a wish to stop listening.
  if (feeds.length === 0 && warnings.length > 0) misconfigured(warnings.join("; "));
  return { feeds, warnings };
};

function readSettings(text: string): { settings: z.infer<typeof settingsSchema>; warnings: string[] } {
  let spec: Json;
  try {
    spec = respelt(parseEventJson(text.trim(), "its value"));
  } catch (error) {
    misconfigured(messageOf(error));
  }
  if (!isObject(spec)) misconfigured('its value must be a JSON object with "nats" or "jetstream"');
  const [errors, warnings]: [string[], string[]] = [[], []];
  const report: Report = {
    error: (_code, _location, message) => errors.push(message.replace("spec.", "")),
    warn: (_code, _location, message) => warnings.push(message.replace("spec.", "")),
  };
  const nowhere = () => ({ file: "", line: 1, column: 1 });
  const document: Document = {
    ref: BROKER_SECRET,
    object: { spec },
    origin: "files",
    locate: nowhere,
    locateKey: nowhere,
  };
  const settings = checkSpec(document, settingsSchema, report) ?? misconfigured([...errors, ...warnings].join("; "));
  return { settings, warnings };
}

/** As NATS clients read them: with commas between, an optional scheme, and `user:password@` or `token@`. */
function serversOf(
  urls: string,
  what: string,
  { user, token, clientCert, rootCA }: z.infer<typeof authorization>,
  replaced?: BrokerServer,
): BrokerServer[] {
  const certificates = { ca: rootCA || undefined, cert: clientCert?.certPem, key: clientCert?.keyPem };
  return urls.split(",").map((text) => {
    const url = URL.parse(text.includes("://") ? text.trim() : `nats://${text.trim()}`);
    // The text is not quoted, since it may hold a password.
    if (
      !url?.hostname ||
      !["nats:", "tls:"].includes(url.protocol) ||
      /[^/]/.test(url.pathname + url.search + url.hash)
    ) {
      misconfigured(`${what} must be nats://HOST:PORT or tls://HOST:PORT`);
    }
    const [name, password] = [url.username, url.password].map((part) => unescapeUrl(part));
    const secure = url.protocol === "tls:" || certificates.ca || certificates.cert || replaced?.tls;
    return {
      host: url.hostname.replace(/^\[|\]$/g, ""),
      port: Number(url.port || DEFAULT_PORT),
      user: (password ? name : user?.user) || replaced?.user,
      password: password || user?.password || replaced?.password,
      token: (!password && name) || token || replaced?.token,
      tls: secure ? certificates : undefined,
    };
  });
}
