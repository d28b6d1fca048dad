// The Git repository that rules are read from.
import type { SourceFile } from "./document.ts";
import type { CommitStatus } from "./git.ts";
import type { Reason } from "./problem.ts";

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

export function describeLocation({ url, ref, path }: RulesLocation): string {
  return `${url} (${ref}${path && `, ${path}`})`;
}

/** One sentence, the same for `status`, `explain` and the console. */
export function describeCommitInForce(status: RepositoryStatus): string {
  const { commit, awaitingApproval } = status;
  if (!commit) return `No commit of ${describeLocation(status)} is in force yet.`;
  const but =
    awaitingApproval.length > 0 ? `, but its change to ${awaitingApproval.join(", ")} waits for approval` : "";
  return `Commit ${commit} of ${describeLocation(status)} is in force${but}.`;
}

/** That sentence, and one for each thing that keeps a newer commit out. */
export function describeRepository(status: RepositoryStatus): string[] {
  const { rejectedCommit, unreadable } = status;
  return [
    describeCommitInForce(status),
    ...(rejectedCommit ? [`Commit ${rejectedCommit} was rejected.`] : []),
    ...(unreadable ? [`The repository cannot be read: ${unreadable.message}.`] : []),
  ];
}
