// Reads rules from a commit in memory. Nothing is checked out, so no path or link in it can lead to this machine's files.
import { ArtifactError, shownUrl } from "../../model/artifact.ts";
import type { SourceFile } from "../../model/document.ts";
import { type ForgeType, forgeAt, projectOf, type Refs, type Remote, type Tree } from "../../model/git.ts";
import { textAt, tryJson } from "../../model/json.ts";
import type { Checkout, RulesLocation, RulesRepository } from "../../model/rules-repository.ts";
import { request } from "../artifacts/http.ts";
import { decodeText, isDelivered, isPassedOver, isYamlFile } from "../files/read.ts";
import { createGit } from "./index.ts";

const MAX_YAML_BYTES = 32 * 2 ** 20;
const MOST_LINKS = 100;

export interface RepositoryOptions {
  location: RulesLocation;
  intervalMs: number;
  /** Called for each use, since credentials are rotated. */
  remote(): Promise<Remote>;
  /** Undefined where the operator has not said. With `none`, no status is posted. */
  host: ForgeType | "none" | undefined;
  api: string | undefined;
}

export function openRulesRepository({ location, intervalMs, remote, host, api }: RepositoryOptions): RulesRepository {
  const git = createGit();
  let type = host ?? forgeAt(location.url);
  return {
    location,
    intervalMs,
    async tip(signal) {
      if (/^[0-9a-f]{40}$/.test(location.ref)) return location.ref;
      return commitAt(location, await git(signal).refs(await remote()));
    },
    // A client of its own, since a client keeps each commit for an hour, and also one that came incomplete.
    read: async (commit, signal) => checkoutOf(await createGit()(signal).tree(await remote(), commit), location.path),
    async setStatus(status, signal) {
      const reached = await remote();
      if (type === "none" || !(reached.password || reached.token || reached.app)) return false;
      type ??= await requireGitea(reached, api, signal);
      await git(signal).setStatus(projectOf(reached, type, api), status);
      return true;
    },
  };
}

/** Branches and tags are protected apart, so neither may take the other's place unnoticed. */
function commitAt({ url, ref }: RulesLocation, { commits, head }: Refs): string {
  const names = ref.startsWith("refs/") ? [ref] : [`refs/heads/${ref}`, `refs/tags/${ref}`];
  const [commit, other] = names.flatMap((name) => commits.get(name) ?? []);
  if (other) throw new ArtifactError("Invalid", `${ref} is both a branch and a tag; give --rules-ref ${names[0]}`);
  if (commit) return commit;
  if (commits.size === 0) throw new ArtifactError("Unavailable", `${url} is empty`);
  const hint = head && commits.has(`refs/heads/${head}`) ? `; its default branch is ${head}` : "";
  throw new ArtifactError("Unavailable", `${url} has no branch or tag ${ref}${hint}`);
}

/** The same files as `--rules` would read from a clone. */
async function checkoutOf(tree: Tree, path: string): Promise<Checkout> {
  const isLookedAt = (name: string): boolean => !name.slice(path.length).split("/").some(isPassedOver);
  const files: SourceFile[] = [];
  let bytes = 0;
  for (const [name, content] of await tree.files(path)) {
    if (name !== path && !(isLookedAt(name) && isYamlFile(name.replace(/.*\//s, ""), false))) continue;
    bytes += content.length;
    if (bytes > MAX_YAML_BYTES) throw new ArtifactError("Invalid", "its YAML files come to more than 32 MiB");
    const text = textOf(name, content);
    if (name === path || !isDelivered(text)) files.push({ path: name, text });
  }
  return { files, links: (await tree.links(path)).filter(isLookedAt).slice(0, MOST_LINKS) };
}

function textOf(name: string, content: Buffer): string {
  try {
    return decodeText(content);
  } catch {
    throw new ArtifactError("Invalid", `${name} is not UTF-8`);
  }
}

/** Gitea and Forgejo run under any name, and tell their version to anyone who may read a repository. */
async function requireGitea(remote: Remote, given: string | undefined, signal: AbortSignal): Promise<ForgeType> {
  const { username, password, token = password, ca, insecure } = remote;
  const login = { ...(username && !remote.token ? { username, password } : { token }), ca, insecure };
  const url = `${projectOf(remote, "gitea", given).api}/version`;
  const { status, body } = await request(url, login, signal);
  if (status === 200 && textAt(tryJson(body.toString()), "version")) return "gitea";
  const advice = "give --rules-git-host: github, gitlab, gitea or none";
  const remedy = status === 401 || status === 403 ? `check the token or, if that is no Gitea, ${advice}` : advice;
  throw new ArtifactError("Unavailable", `${shownUrl(url)} answered ${status} and no version; ${remedy}`);
}
