import { once } from "node:events";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Command, Option } from "commander";
import { isLoopback } from "../../shared/adapters/http/access.ts";
import type { Management } from "../../shared/system/catalog-files.ts";
import type { LogLevel } from "../../shared/system/log.ts";
import { PARSERS } from "../../shared/system/settings.ts";
import { limitGarbage } from "../garbage.ts";
import { oidcSettingsOf, withOidc } from "../oidc.ts";
import { httpUrl } from "../remote.ts";
import { type RulesGitOptions, rulesRepositoryOf, withRulesGit } from "../rules-git.ts";
import {
  DEFAULT_LISTEN,
  flagOption,
  logLevelOption,
  parsing,
  rulesOption,
  settingsOf,
  withSettings,
} from "../settings.ts";
import { type StateOptions, stateOpener, withStateOptions } from "../state.ts";
import type { TokenOptions } from "../tokens.ts";

interface RunOptions extends TokenOptions, StateOptions, RulesGitOptions {
  rules?: string[];
  managementKubeconfig?: string;
  managementInCluster?: boolean;
  listen: { host: string; port: number };
  advertise?: string;
  webhookSecret?: string[];
  drain: number;
  logLevel: LogLevel;
}

/** Without a host it means every address, of IPv4 and IPv6. */
function parseAddress(text: string): RunOptions["listen"] {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d+)$/.exec(text) ?? [];
  if (!(Number(port) <= 65535)) throw new Error(`It must be HOST:PORT, such as ${DEFAULT_LISTEN}.`);
  return { host: bracketed ?? plain ?? "", port: Number(port) };
}

function managementOf(
  command: Command,
  { managementKubeconfig: path, managementInCluster }: RunOptions,
): Management | undefined {
  if (path && managementInCluster)
    command.error("error: give --management-kubeconfig or --management-in-cluster, not both");
  if (path && !existsSync(path)) command.error(`error: the kubeconfig ${path} does not exist`);
  if (managementInCluster && !process.env.KUBERNETES_SERVICE_HOST)
    command.error("error: --management-in-cluster needs a Pod");
  return path ? { kubeconfig: { path: resolve(path) } } : managementInCluster ? { inCluster: true } : undefined;
}

export function addRun(program: Command): void {
  const command = program
    .command("run")
    .description("run the whole system in one process, with the console at its address")
    .addOption(rulesOption())
    .addOption(
      new Option("--management-kubeconfig <file>", "read rules, templates and clusters from this cluster").env(
        "FAIRLEAD_MANAGEMENT_KUBECONFIG",
      ),
    )
    .addOption(flagOption("management-in-cluster", "read them from the cluster that this Pod runs in"))
    .addOption(
      new Option("--listen <host:port>", "for events and the console; any address but loopback needs a token")
        .env("FAIRLEAD_LISTEN")
        .default(parseAddress(DEFAULT_LISTEN), DEFAULT_LISTEN)
        .argParser(parsing(parseAddress)),
    )
    .addOption(
      new Option(
        "--advertise <url>",
        "where replicas and functions reach this process, for its agents; by default where it listens",
      )
        .env("FAIRLEAD_ADVERTISE")
        .argParser(httpUrl),
    )
    .addOption(new Option("--publish-token <token>", "lets its bearer send events").env("FAIRLEAD_PUBLISH_TOKEN"))
    .addOption(
      new Option("--operate-token <token>", "lets its bearer use the operating commands").env("FAIRLEAD_OPERATE_TOKEN"),
    )
    .addOption(
      new Option(
        "--tokens-file <file>",
        "who has which role: tokens, groups and emails; read again when it changes",
      ).env("FAIRLEAD_TOKENS_FILE"),
    )
    .option(
      "--webhook-secret <sender=secret>",
      "takes that sender's webhooks; may be repeated, and adds to the lines of FAIRLEAD_WEBHOOK_SECRETS",
      (entry, earlier: string[] = []) => [...earlier, entry],
    )
    .addOption(
      new Option("--drain <duration>", "after SIGTERM, fail /readyz and go on taking events for this long")
        .env("FAIRLEAD_DRAIN")
        .default(0, "0s")
        .argParser(parsing((text) => (text === "0s" ? 0 : PARSERS.duration(text)))),
    )
    .addOption(logLevelOption());

  withSettings(withStateOptions(withRulesGit(withOidc(command)))).action(async (options: RunOptions) => {
    const { rules = [], listen } = options;
    const management = managementOf(command, options);
    const rulesRepository = await rulesRepositoryOf(command, options);
    if (!management && !rulesRepository && rules.length === 0)
      command.error("error: give --rules, --management-kubeconfig or --management-in-cluster, or else --rules-git");
    const oidc = oidcSettingsOf(command);
    const openState = stateOpener(command, options);
    const tokens = await (await import("../tokens.ts")).tokensOf(options);
    if (tokens.roster.isEmpty && !isLoopback(listen.host)) {
      command.error(
        `error: listening on ${listen.host || "every address"} needs a token: set FAIRLEAD_PUBLISH_TOKEN and FAIRLEAD_OPERATE_TOKEN`,
      );
    }
    const { parseWebhookSecrets } = await import("../../shared/adapters/webhooks/secrets.ts");
    const webhookSecrets = parseWebhookSecrets([
      ["FAIRLEAD_WEBHOOK_SECRETS", process.env.FAIRLEAD_WEBHOOK_SECRETS ?? ""],
      ...(options.webhookSecret ?? []).map((entry): [string, string] => ["--webhook-secret", entry]),
    ]);
    const { createLog } = await import("../../shared/system/log.ts");
    const { startSystem } = await import("../../shared/system/run.ts");
    const log = createLog(options.logLevel);
    const signalled = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
    const { claimInstallation, noteInstallation } = await import("../../shared/system/installation.ts");
    const settings = settingsOf(command);
    const state = await openState();
    try {
      await (options.database === undefined ? noteInstallation : claimInstallation)(state, settings);
    } catch (error) {
      await state.close();
      throw error;
    }
    const system = await startSystem({
      rules,
      management,
      rulesRepository,
      state,
      listen,
      advertise: options.advertise,
      tokens,
      oidc,
      webhookSecrets,
      settings,
      log,
    });
    // Setting a flag makes V8 refuse Node's compiled modules, so this comes after they are loaded.
    limitGarbage();
    await signalled;
    log.info({}, "stopping");
    system.drain();
    await sleep(options.drain);
    await system.stop();
  });
}
