// The Git repository that rules are read from.
import type { SourceFile } from "./document.ts";
import type { CommitStatus } from "./git.ts";
import type { Problem, Reason } from "./problem.ts";

/** Where the rules are. It is stored and shown, so its URL has no credentials. */
export interface RulesLocation {
  url: string;
  /** A branch, a tag, a full ref or a commit. */
  ref: string;
  /** From the repository's root, which is "". */
  path: string;
}

/** What one commit holds below the location's path. Paths are from the repository's root. */
export interface Checkout {
  files: SourceFile[];
  /** The symbolic links and submodules, which are never followed. */
  links: string[];
}

/** An `Invalid` ArtifactError of `read` is a fault of the commit. Any other failure says nothing about the rules. */
export interface RulesRepository {
  location: RulesLocation;
  intervalMs: number;
  /** The commit that the ref points to now. */
  tip(signal: AbortSignal): Promise<string>;
  read(commit: string, signal: AbortSignal): Promise<Checkout>;
  /** False means that none is to be set, for want of a token. */
  setStatus(status: CommitStatus, signal: AbortSignal): Promise<boolean>;
}

export interface RepositoryStatus extends RulesLocation {
  /** The one in force. Null until a first commit has been taken. */
  commit: string | null;
  /** Where that commit was read, if the flags have changed since and nothing from the new location is in force yet. */
  commitFrom?: RulesLocation | undefined;
  /** The rules that still run as an earlier commit has them, until their change is approved. */
  awaitingApproval: string[];
  /** The ref's commit, if that has errors. The errors are among the catalog's `rejected`. */
  rejectedCommit: string | null;
  /** When the repository last told where the ref points. */
  checkedAt: number | null;
  /** Why the repository cannot be read. */
  unreadable?: Reason | undefined;
  /** Why a commit lacks its status at the host. */
  unmarked?: Reason | undefined;
}

function describeLocation({ url, ref, path }: RulesLocation): string {
  return `${url} (${ref}${path && `, ${path}`})`;
}

/** The same for `status`, `explain` and the console. */
export function describeCommitInForce(status: RepositoryStatus): string {
  const { commit, commitFrom, awaitingApproval } = status;
  if (!commit) return `No commit of ${describeLocation(status)} is in force yet.`;
  const but =
    awaitingApproval.length > 0 ? `, but its change to ${awaitingApproval.join(", ")} waits for approval` : "";
  const until = commitFrom ? ` It stays until one of ${describeLocation(status)} can be taken.` : "";
  return `Commit ${commit} of ${describeLocation(commitFrom ?? status)} is in force${but}.${until}`;
}

/** That, and a sentence for each thing that keeps a newer commit out. */
export function describeRepository(status: RepositoryStatus): string[] {
  const { rejectedCommit, unreadable } = status;
  return [
    describeCommitInForce(status),
    ...(rejectedCommit ? [`Commit ${rejectedCommit} was rejected.`] : []),
    ...(unreadable ? [`The repository cannot be read: ${unreadable.message}.`] : []),
  ];
}

/** A commit that holds no object is more likely a slip, such as a renamed folder, than an order to remove every rule. */
export function emptyCommit(path: string, links: string[]): Problem {
  const advice =
    links.length > 0
      ? `${links[0]} is a symbolic link or a submodule, which is not followed`
      : "check --rules-path or, to remove every rule, leave one object, such as a ConfigMap";
  return { severity: "error", code: "Empty", message: `there is no object in ${path || "the repository"}; ${advice}` };
}
