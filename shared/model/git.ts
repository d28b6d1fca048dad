import { ArtifactError, type Files } from "./artifact.ts";
import { at, type Json, textAt } from "./json.ts";
import { remoteService } from "./service.ts";

/** It holds credentials, so it is made anew for each decision or render, and never stored. */
export interface Remote {
  url: string;
  username?: string | undefined;
  /** Or a token. A Git host's API takes it as well. */
  password?: string | undefined;
  /** Sent as a bearer token, in place of the two above. */
  token?: string | undefined;
  /** PEM text. */
  ca?: string | undefined;
  insecure?: boolean | undefined;
  sshKey?: string | undefined;
  knownHosts?: string | undefined;
  /** `ssh` gets neither its configuration nor its agent, since both lead to the keys of this machine. */
  onlyGivenKey?: boolean | undefined;
  /** A GitHub App, whose installation token stands in for the password. An empty `installation` is looked up. */
  app?: { id: string; installation: string; privateKey: string; api?: string | undefined } | undefined;
}

export interface Refs {
  /** Commits by full ref name. An annotated tag gives the commit that it points to. */
  commits: ReadonlyMap<string, string>;
  /** The default branch, by its short name. */
  head: string | undefined;
}

/** One commit. A symbolic link or a submodule counts as no file. */
export interface Tree {
  commit: string;
  file(path: string): Promise<Buffer | undefined>;
  /** Whether a file can be put there: no link, submodule or folder is in the way. */
  writable(path: string): Promise<boolean>;
  /** The file at `path` or all below that folder, by their paths from the root, which is "". */
  files(path: string): Promise<Files>;
  /** The paths of the symbolic links and submodules there. */
  links(path: string): Promise<string[]>;
}

export interface Change {
  /** The new content of each file, by its path. */
  files: ReadonlyMap<string, Buffer>;
  message: string;
}

export interface Push {
  remote: Remote;
  /** What `branch` is cut from if it does not exist. */
  base: string;
  branch: string;
  /**
   * `continue` builds on a branch that exists, and so loses no commit. `replace` makes it anew from `base`, unless it
   * has that content already: that is only for the branch of a pull request of our own.
   */
  existing: "continue" | "replace";
  author: { name: string; email: string };
  /** It runs again on the new head after each rejected push. Undefined commits nothing. */
  edit(tree: Tree): Promise<Change | undefined>;
}

/** The code of a delivery whose push has met a PushDeclined. */
export const DECLINED = "Declined";

/** A refusal that only a person can lift, such as that of a protected branch. */
export class PushDeclined extends ArtifactError {
  constructor(message: string) {
    super("Invalid", message);
  }
}

export type ForgeType = "github" | "gitlab" | "gitea";

/** A repository as its host's API knows it. */
export interface Project {
  type: ForgeType;
  /** Such as `https://api.github.com`. */
  api: string;
  /** Such as `team/shop`. */
  path: string;
  remote: Remote;
}

export type PullRequest = {
  number: number;
  title: string;
  author: string;
  labels: string[];
  draft: boolean;
  fork: boolean;
  /** Short branch names. */
  head: string;
  base: string;
  commit: string;
  url: string;
};

/** Reads one as its host's API lists it. The number is NaN for what is no request. */
export function pullRequestOf(type: ForgeType, item: Json): PullRequest {
  const text = (...path: string[]): string => textAt(item, ...path);
  const labels = at(item, "labels");
  const common = {
    title: text("title"),
    labels: Array.isArray(labels) ? labels.map((label) => textAt(label) || textAt(label, "name")) : [],
    draft: at(item, "draft") === true || at(item, "work_in_progress") === true,
  };
  // Where the origin is not known, as for a fork that was deleted, it counts as a fork.
  const differ = (a: Json | undefined, b: Json | undefined): boolean => typeof a !== "number" || a !== b;
  const repository = (side: string): Json | undefined => at(item, side, "repo", "id") ?? at(item, side, "repo_id");
  return type === "gitlab"
    ? {
        ...common,
        number: Number(at(item, "iid")),
        author: text("author", "username"),
        fork: differ(at(item, "source_project_id"), at(item, "target_project_id")),
        head: text("source_branch"),
        base: text("target_branch"),
        commit: text("sha"),
        url: text("web_url"),
      }
    : {
        ...common,
        number: Number(at(item, "number")),
        author: text("user", "login"),
        fork: differ(repository("head"), repository("base")),
        head: text("head", "ref"),
        base: text("base", "ref"),
        commit: text("head", "sha"),
        url: text("html_url"),
      };
}

export interface CommitStatus {
  commit: string;
  state: "pending" | "success" | "failure";
  context: string;
  description: string;
  url?: string | undefined;
}

export interface Proposal {
  head: string;
  base: string;
  title: string;
  body: string;
  labels: string[];
}

/** What rules may ask, through their Reader. Every failure is an ArtifactError, and a partial listing is a failure. */
export interface GitReader {
  refs(remote: Remote): Promise<Refs>;
  /** A commit is fetched once, however often it is asked for. */
  tree(remote: Remote, commit: string): Promise<Tree>;
  /** The open ones. */
  requests(project: Project): Promise<PullRequest[]>;
}

export interface Git extends GitReader {
  /** Gives the branch's commit, and whether this call made it. Undefined when there was nothing to change. */
  push(push: Push): Promise<{ commit: string; pushed: boolean } | undefined>;
  setStatus(project: Project, status: CommitStatus): Promise<void>;
  /** Opens a pull request, or brings the open one for these branches up to date. */
  propose(project: Project, proposal: Proposal): Promise<{ url: string; changed: boolean }>;
}

/** `host/path`, the same for every way of writing one repository's URL. Undefined for what is no remote. */
export function repositoryKey(url: string): string | undefined {
  const parsed = parseRemote(url);
  return parsed && `${parsed.hostname}/${projectPath(parsed)}`.toLowerCase();
}

/** Reads `git@host:path` too, which stays relative to the user's home. */
export function parseRemote(url: string): URL | undefined {
  const scp = /^((?:[^@/:\s]+@)?[^@/:\s]+):(?!\/\/)(\/?)(.+)$/.exec(url);
  const parsed = URL.parse(scp ? `ssh://${scp[1]}/${scp[2] ? "" : "~/"}${scp[3]}` : url);
  return parsed?.hostname && /^(https?|ssh):$/.test(parsed.protocol) ? parsed : undefined;
}

function projectPath({ pathname }: URL): string {
  return pathname.replace(/^\/+(~\/)?/, "").replace(/(\.git)?\/*$/, "");
}

const KNOWN_HOSTS = new Map<string, ForgeType>([
  ["github.com", "github"],
  ["gitlab.com", "gitlab"],
]);

/** Undefined for a host whose name does not tell. */
export function forgeAt(url: string): ForgeType | undefined {
  return KNOWN_HOSTS.get(parseRemote(url)?.hostname ?? "");
}

/** Where each host serves its API, unless `api` says otherwise. */
export function projectOf(remote: Remote, type: ForgeType, api?: string): Project {
  const url = parseRemote(remote.url) as URL;
  const origin = url.protocol === "ssh:" ? `https://${url.hostname}` : url.origin;
  const usual = {
    // GitHub's own cloud, also with data residency, has a host for its API. An Enterprise Server has a path.
    github: /^github\.com$|\.ghe\.com$/.test(url.hostname) ? `https://api.${url.hostname}` : `${origin}/api/v3`,
    gitlab: `${origin}/api/v4`,
    gitea: `${origin}/api/v1`,
  };
  return { type, api: (api ?? usual[type]).replace(/\/+$/, ""), path: projectPath(url), remote };
}

export const GIT = remoteService<GitReader>("git");
