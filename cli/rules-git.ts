// The flags of `run` that name a repository of rules.
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { unescape as percentDecoded } from "node:querystring";
import { type Command, Option } from "commander";
import type { RepositoryOptions } from "../shared/adapters/git/rules-repository.ts";
import { remoteFrom } from "../shared/content/git-remote.ts";
import { ArtifactError, pathBelow, shownUrl } from "../shared/model/artifact.ts";
import { parseRemote, type Remote } from "../shared/model/git.ts";
import { messageOf } from "../shared/model/problem.ts";
import type { RulesRepository } from "../shared/model/rules-repository.ts";
import { PARSERS, variableOf } from "../shared/system/settings.ts";
import { parsing } from "./settings.ts";

const GROUP = "Rules from Git:";
const TOKEN_VARIABLE = "FAIRLEAD_RULES_GIT_TOKEN";

export interface RulesGitOptions {
  rulesGit?: string;
  rulesRef: string;
  rulesPath: string;
  rulesInterval: number;
  rulesGitTokenFile?: string;
  rulesGitSecret?: string;
  rulesGitHost?: RepositoryOptions["host"];
  rulesGitApi?: string;
}

function parseRef(text: string): string {
  if (!/^[^\s~^:?*[\\]+$/.test(text))
    throw new Error("It must be a branch, a tag, a full ref or a commit's full hash.");
  return text;
}

function parsePath(text: string): string {
  const path = pathBelow(text);
  if (path === undefined) throw new Error("It must lie within the repository.");
  return path;
}

function parseInterval(text: string): number {
  const ms = PARSERS.duration(text);
  if (ms < 1000) throw new Error("It must be 1s or more.");
  return ms;
}

export function withRulesGit(command: Command): Command {
  const option = (name: string, value: string, help: string): Option =>
    new Option(`--${name} <${value}>`, help).env(variableOf(name)).helpGroup(GROUP);
  const options = [
    option("rules-git", "url", "read rules from this repository too, over HTTP(S) or SSH"),
    option("rules-ref", "ref", "its branch or tag").default("main").argParser(parsing(parseRef)),
    option("rules-path", "dir", "its folder").default("", "the root").argParser(parsing(parsePath)),
    option("rules-interval", "duration", "between polls").default(60_000, "1m").argParser(parsing(parseInterval)),
    option("rules-git-token-file", "file", `a token that reads it and sets commit statuses; or set ${TOKEN_VARIABLE}`),
    option("rules-git-secret", "dir", "a mounted Secret with its credentials, under the keys of Flux or Argo CD"),
    option("rules-git-host", "type", "for commit statuses").choices(["github", "gitlab", "gitea", "none"]),
    option("rules-git-api", "url", "the host's API, if not at the usual place").argParser(parsing(PARSERS.url)),
  ];
  for (const each of options) command.addOption(each);
  return command;
}

/** Ends the command with a usage error where the flags cannot work. */
export async function rulesRepositoryOf(
  command: Command,
  options: RulesGitOptions,
): Promise<RulesRepository | undefined> {
  const given = options.rulesGit?.trim();
  if (!given) {
    const stray = command.options.find(
      (each) => each.helpGroupHeading === GROUP && command.getOptionValueSource(each.attributeName()) === "cli",
    );
    return stray ? command.error(`error: ${stray.long} needs --rules-git`) : undefined;
  }
  // Commander would quote the URL, which may hold a password.
  const parsed = parseRemote(given) ?? command.error("error: --rules-git must be an HTTP(S) or SSH URL");
  // Without a scheme, or with a "/" or "#" in it, a password passes for a part of the path, which is stored and shown.
  if ((parsed.pathname + parsed.search + parsed.hash).includes("@"))
    command.error(`error: --rules-git has an "@" after its host; start with https://, and percent-encode any password`);
  const isSsh = parsed.protocol === "ssh:";
  if (isSsh && parsed.password) command.error("error: an SSH URL takes no password; give a key in --rules-git-secret");
  const url = isSsh ? given : shownUrl(parsed.href);
  const remote = (): Promise<Remote> => remoteOf(url, isSsh ? undefined : parsed, options);
  await remote().catch((error: unknown) => command.error(`error: ${messageOf(error)}`));

  const { openRulesRepository } = await import("../shared/adapters/git/rules-repository.ts");
  return openRulesRepository({
    location: { url, ref: options.rulesRef, path: options.rulesPath },
    intervalMs: options.rulesInterval,
    remote,
    host: options.rulesGitHost,
    api: options.rulesGitApi || undefined,
  });
}

async function remoteOf(url: string, inUrl: URL | undefined, options: RulesGitOptions): Promise<Remote> {
  const { rulesGitSecret: folder, rulesGitTokenFile: file } = options;
  try {
    const secret = remoteFrom(url, folder ? await entriesIn(folder) : []);
    const token = (file ? await readFile(file, "utf8") : process.env[TOKEN_VARIABLE])?.trim();
    if (file && !token) throw new Error(`${file} is empty`);
    if (token && !/^[!-~]+$/.test(token)) throw new Error(`${file ?? TOKEN_VARIABLE} does not hold one token`);
    const [user, written] = [inUrl?.username, inUrl?.password].map((part) => percentDecoded(part ?? ""));
    const password = token || secret.password || written;
    // A URL with a user and no password has a token there.
    return { ...secret, username: secret.username || (password && user) || undefined, password: password || user };
  } catch (error) {
    throw new ArtifactError("Unavailable", `cannot read the credentials for --rules-git: ${messageOf(error)}`);
  }
}

/** Kubernetes keeps hidden entries of its own beside the keys. */
async function entriesIn(folder: string): Promise<{ key: string; text: string }[]> {
  const keys = (await readdir(folder)).filter((name) => !name.startsWith("."));
  return Promise.all(keys.map(async (key) => ({ key, text: await readFile(join(folder, key), "utf8") })));
}
