import type { Publisher } from "./access.ts";
import type { JoinToken } from "./agent.ts";
import type { PendingApproval } from "./approval.ts";
import type { Action } from "./decision.ts";
import type { SourceFile } from "./document.ts";
import type { Done } from "./done.ts";
import type { CloudEvent } from "./event.ts";
import type { ExplainQuery, Explanation } from "./explanation.ts";
import type { HookRequest } from "./hook.ts";
import type { Json, JsonObject } from "./json.ts";
import type { Problem, Reason } from "./problem.ts";
import type { Replayed, ReplayQuery } from "./replay.ts";
import type { ClusterChange, Status } from "./status.ts";
import type { Page } from "./views/routes.ts";

/** What ingest answers for each event. */
export interface Receipt {
  id: string;
  source: string;
  received: string;
}

/** Queues events that `checkEvent` has passed. Their `publisher` may later ask what became of them. */
export type Ingest = (events: CloudEvent[], publisher?: Publisher) => Promise<Receipt[]>;

/** Queues the events of one request to the Webhook `NAMESPACE/NAME`, or throws why not. */
export type ReceiveHook = (name: string, request: HookRequest) => Promise<Receipt[]>;

export interface DeadLetterReport {
  id: string;
  step: "decode" | "evaluate" | "deliver" | "sweep" | "notify";
  at: number;
  reason: Reason;
  /** The same for letters of one rule and step whose reasons differ only in names and numbers. */
  cause: string;
  rule?: string | undefined;
  cluster?: string | undefined;
  subject?: string | undefined;
  /** The event's id. */
  eventId?: string | undefined;
  /** Only when one letter is asked for. A resource is cut down to its name. */
  event?: JsonObject | undefined;
}

/** What a replay or a drop did about one letter. */
export interface LetterOutcome {
  id: string;
  /**
   * The letter stays after `failed`, `orphaned` (its rule is removed) and `refused`. After `queued` the result is still
   * to come. An `outdated` letter had nothing left to replay, and is removed. One that is `gone` was not there.
   */
  outcome: "replayed" | "queued" | "dropped" | "failed" | "outdated" | "orphaned" | "refused" | "gone";
  message: string;
}

export const MOST_LETTERS_A_STEP = 100;

/** Nothing named means everything. */
export interface Scope {
  rule?: string | undefined;
  cluster?: string | undefined;
}

export interface Approval extends Pick<Scope, "rule"> {
  /** From an ApprovalDiff. Nothing is approved if the catalog or that pending approval has changed since. */
  revision?: string | undefined;
  /** The id of the one instance of `rule` to approve. `revision` is then the `request` of its report. */
  instance?: string | undefined;
  /** For the audit log. The service sets it, and no request can. */
  approver?: string | undefined;
}

export const BACKUP_VERSION = 1;

/** The first line of a backup, and the only one that is not encrypted. Each further line is a page. */
export interface BackupHeader {
  format: "fairlead-state";
  version: number;
  /** Every page has this id too. */
  backup: string;
  createdAt: string;
  /** A name for the store's key. */
  key: string;
}

export interface ExportPage {
  header: BackupHeader;
  page: string;
  records: number;
  /** For the next page, if there is one. */
  cursor?: string | undefined;
  /** With the first page: the events that the backup lacks, since they have not been handled. */
  queuedEvents?: number | undefined;
}

/** An import is `check` for each page, `begin`, `clear` until that gives no cursor, and `write` for each page. */
export interface ImportStep {
  action: "check" | "begin" | "clear" | "write";
  header: BackupHeader;
  page: string;
  index: number;
  replace?: boolean | undefined;
  cursor?: string | undefined;
}

export interface ImportAnswer {
  records: number;
  /** The page is the backup's last. */
  last: boolean;
  cursor?: string | undefined;
  notes?: string[];
}

export interface AdoptRequest {
  rule?: string | undefined;
  dryRun?: boolean | undefined;
  cursor?: string | undefined;
}

export interface ProfileReport {
  rule: string;
  /** `*` where the rule's profiles could not be read. */
  profile: string;
  subject?: string | undefined;
  /** Another run may get further with `waiting` and `failed`. */
  outcome: "adopted" | "unchanged" | "left" | "waiting" | "failed";
  message: string;
  objects: number;
}

export interface AdoptStep {
  dryRun: boolean;
  profiles: ProfileReport[];
  notes: string[];
  /** For the next step, if there is one. */
  cursor?: string | undefined;
}

export interface PreviewRequest {
  files: SourceFile[];
  /** The files are added to those in force, instead of replacing them. */
  add: boolean;
  /** The paths of the files that symbolic links have brought in from elsewhere. A commit would lack those. */
  linked?: string[] | undefined;
  /** Where rules come from Git, the files stand for its next commit. This has them stand for the operator's files. */
  asFiles?: boolean | undefined;
  events: JsonObject[];
  /** Where the events happen, unless they say. */
  cluster?: string | undefined;
}

export interface FieldChange {
  path: string;
  before?: Json | undefined;
  after?: Json | undefined;
}

/** An object is `held up` by another of its delivery, or by what may pass. `unchecked` means that the cluster did not say. */
export type Obstacle = "conflict" | "refused" | "held up" | "unchecked";

export interface PlannedChange {
  cluster: string;
  /** An `objectKey`. */
  object: string;
  /** `released` stays, without our marks or our patch. */
  action: "created" | "changed" | "deleted" | "released";
  /** Why `action` would not happen, or might not. */
  obstacle?: Obstacle | undefined;
  rule: string;
  subject: string;
  fields: FieldChange[];
}

export interface Preview {
  decisions: { event: string; rule: string; cluster: string; action: Action; reason: string }[];
  /** As if every pending approval had been given. */
  changes: PlannedChange[];
  /** What would happen beside those changes: writes to others' objects, and effects outside the clusters. */
  effects: { rule: string; subject: string; note: string }[];
  /** What has lately happened to clusters, and what these files would do to them. */
  clusters: ClusterChange[];
  holds: PendingApproval[];
  errors: { rule: string; message: string }[];
  warnings: Problem[];
  /** There was more than could be worked out in time, or than an answer holds. */
  partial: boolean;
}

/** The operating commands. The engine implements them, and so does the client that reaches it over HTTP. */
export interface Operations {
  status(): Promise<Status>;
  explain(query: ExplainQuery): Promise<Explanation>;
  replayEvents(query: ReplayQuery): Promise<Replayed>;
  deadLetters(): Promise<DeadLetterReport[]>;
  deadLetter(id: string): Promise<DeadLetterReport>;
  replay(id: string): Promise<Done>;
  drop(id: string): Promise<Done>;
  letterPage(cursor: string | undefined): Promise<Page<DeadLetterReport>>;
  /**
   * Each answers for the first of the letters, in order: as many as it had time for, and at least one. `listedAt` is the
   * time of the newest letter that the caller has seen. A later failure may have the id of an earlier one, and is refused.
   */
  replayLetters(ids: string[], listedAt?: number): Promise<LetterOutcome[]>;
  dropLetters(ids: string[], listedAt?: number): Promise<LetterOutcome[]>;
  pause(scope: Scope): Promise<Done>;
  resume(scope: Scope): Promise<Done>;
  retry(scope: Scope): Promise<Done>;
  approve(scope: Approval): Promise<Done>;
  reclaim(scope: Pick<Scope, "cluster">): Promise<Done>;
  joinToken(cluster: string, ttlMs: number): Promise<JoinToken>;
  revokeAgent(cluster: string): Promise<Done>;
  exportPage(cursor: string | undefined): Promise<ExportPage>;
  importStep(step: ImportStep): Promise<ImportAnswer>;
  adopt(request: AdoptRequest): Promise<AdoptStep>;
  preview(request: PreviewRequest): Promise<Preview>;
}

/** An operation was asked about something that does not exist, or cannot be done. */
export class OperationError extends Error {
  override readonly name = "OperationError";
  readonly code: "NotFound" | "Invalid" | "Forbidden" | "Unavailable";

  constructor(code: OperationError["code"], message: string) {
    super(message);
    this.code = code;
  }
}

/** The code of a plan's warning that a rule is not shown in full for a source cluster. */
export const UNREAD_SOURCE = "UnreadSource";
