import { type Command, InvalidArgumentError, Option } from "commander";
import { isFifo, isQueueUrl } from "../shared/model/sqs-url.ts";
import { variableOf } from "../shared/system/settings.ts";
import type { State } from "../shared/system/state.ts";
import { settingsOf } from "./settings.ts";

export interface StateOptions {
  state: string;
  database?: string;
  table?: string;
  eventsQueue?: string;
  deliveriesQueue?: string;
  inboxQueue?: string;
  storeKeySecret?: string;
}

function queueUrl(url: string): string {
  if (isQueueUrl(url)) return url;
  throw new InvalidArgumentError("It must be the URL of an SQS queue, which ends in /ACCOUNT/NAME.");
}

function fifoUrl(url: string): string {
  if (isFifo(queueUrl(url))) return url;
  throw new InvalidArgumentError("It must be a FIFO queue. Publishers' standard queue is --inbox-queue.");
}

/** The options that say where the queues and the store are: in a folder, in PostgreSQL, or on AWS. */
export function withStateOptions(command: Command): Command {
  const option = (name: string, value: string, help: string): Option =>
    new Option(`--${name} <${value}>`, help).env(variableOf(name));
  command.addOption(option("state", "dir", "where the queue and the store are kept").default(".fairlead"));
  command.addOption(
    option("database", "url", "the PostgreSQL database that replicas share, in place of --state").conflicts("state"),
  );
  for (const onAws of [
    option("table", "name", "the DynamoDB table, in place of --state"),
    option("events-queue", "url", "the SQS FIFO queue of events").argParser(fifoUrl),
    option("deliveries-queue", "url", "the SQS FIFO queue of deliveries").argParser(fifoUrl),
    option("inbox-queue", "url", "a further SQS queue, which publishers write to").argParser(queueUrl),
    option("store-key-secret", "id", "the secret in Secrets Manager that holds the store's key"),
  ]) {
    command.addOption(onAws.conflicts(["state", "database"]));
  }
  return command;
}

/** Reports wrong usage at once, and gives the function that opens the state. */
export function stateOpener(command: Command, options: StateOptions): () => Promise<State> {
  const { table, eventsQueue, deliveriesQueue, inboxQueue, storeKeySecret } = options;
  const storeKey = process.env.FAIRLEAD_STORE_KEY;
  if (options.database !== undefined) return postgresOpener(command, options.database.trim(), storeKey);
  if ([table, eventsQueue, deliveriesQueue, inboxQueue, storeKeySecret].every((value) => value === undefined)) {
    return async () =>
      (await import("../shared/system/state.ts")).openLocalState(options.state, storeKey, settingsOf(command));
  }
  if (!table || !eventsQueue || !deliveriesQueue) {
    const needed = { "--table": table, "--events-queue": eventsQueue, "--deliveries-queue": deliveriesQueue };
    const missing = Object.entries(needed).flatMap(([flag, value]) => (value ? [] : [flag]));
    command.error(`error: running on AWS also needs ${missing.join(" and ")}`);
  }
  // The worker of one queue would take the other's messages for faulty ones.
  if (new Set([eventsQueue, deliveriesQueue, inboxQueue]).size < 3) command.error("error: the queues must all differ");
  if (storeKey && storeKeySecret) command.error("error: give --store-key-secret or FAIRLEAD_STORE_KEY, not both");
  const key = storeKeySecret ? { storeKeySecret } : storeKey ? { storeKey } : undefined;
  if (!key) command.error("error: replicas must share the store's key: give --store-key-secret or FAIRLEAD_STORE_KEY");
  return async () => {
    const { openAwsState } = await import("../shared/system/aws.ts");
    return openAwsState({ table, eventsQueue, deliveriesQueue, inboxQueue, ...key });
  };
}

function isDatabaseUrl(text: string): boolean {
  try {
    decodeURIComponent(text);
    // The URL of a Unix socket may have a user and no host.
    const { username, pathname, search, hash } = new URL(text.replace("@/", "@localhost/"));
    // A password that a / ? or # has cut short would pass for a port and a database's name, which errors show.
    const isCut = hash !== "" || pathname.includes("@") || (!username && !pathname && search.includes("@"));
    return /^postgres(ql)?:\/\//.test(text) && !isCut;
  } catch {
    return false;
  }
}

function postgresOpener(command: Command, url: string, storeKey: string | undefined): () => Promise<State> {
  // An option's own parser would print the URL, and so its password.
  if (!isDatabaseUrl(url)) {
    command.error(
      "error: --database must be a URL, such as postgres://USER:PASSWORD@HOST:5432/NAME. " +
        "In the password, write % as %25, / as %2F, ? as %3F and # as %23, or give it in PGPASSWORD",
    );
  }
  if (!storeKey)
    command.error("error: replicas must share the store's key: set FAIRLEAD_STORE_KEY (openssl rand -base64 32)");
  return async () =>
    (await import("../shared/system/postgres.ts")).openPostgresState(url, storeKey, settingsOf(command));
}
