// What is stored about the repository of rules.

import type { CommitStatus } from "../../model/git.ts";
import { hashOf } from "../../model/hash.ts";
import type { Problem, Reason } from "../../model/problem.ts";
import type { Checkout, RulesLocation } from "../../model/rules-repository.ts";

/** The part of a catalog's source that comes from Git. */
export interface GitSource {
  /** What is followed, as the process that started last was told. */
  location: RulesLocation;
  commit?: TakenCommit | undefined;
}

export interface TakenCommit extends Checkout {
  id: string;
  /** A commit stays in force after the location has changed, until one from there takes its place. */
  from: RulesLocation;
  /** One more than that of the commit that was in force when the ref was read. No other commit may be replaced by it. */
  number: number;
}

/** What the last poll of the repository found. */
export interface Poll {
  location: RulesLocation;
  /** The `since` of the task that it has answered, and when the next poll is due unless another task asks for one. */
  answered: number;
  nextAt: number;
  checkedAt?: number | undefined;
  /** The commit is tried again under any other revision than `against`, since its errors may lie in a clash with the rest. */
  rejected?: { commit: string; problems: Problem[]; against: string } | undefined;
  unreadable?: { reason: Reason; since: number } | undefined;
}

/** The statuses of the last few commits, the newest first. */
export interface CommitMarks {
  location: RulesLocation;
  marks: CommitMark[];
}

export interface CommitMark extends Pick<CommitStatus, "commit" | "state" | "description"> {
  since: number;
  isPosted: boolean;
  /** Why the last try to post it failed. */
  failure?: Reason | undefined;
}

export function isSameLocation(a: RulesLocation | undefined, b: RulesLocation | undefined): boolean {
  return hashOf(a ?? null) === hashOf(b ?? null);
}
