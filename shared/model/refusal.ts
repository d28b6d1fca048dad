// Why a cluster or a directory did not do what it was asked.

export type RefusalCode =
  | "Stale"
  | "NamespaceMissing"
  | "Absent"
  | "StepNotReady"
  | "Terminating"
  | "Outdated"
  | "UnknownKind"
  | "Forbidden"
  | "Expired"
  | "Unavailable"
  | "Interrupted"
  | "OutOfTime"
  | "Invalid"
  | "Immutable"
  | "Unreadable"
  | "Conflict"
  | "Contested"
  | "Superseded"
  | "PlatformFault"
  | "Unreachable";

/** Why an object was not read or written. `message` never quotes its content; whatever may do so is in `detail`. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly code: RefusalCode;
  readonly detail: string | undefined;
  /** The write may have taken effect all the same. */
  readonly unanswered: boolean;

  constructor(code: RefusalCode, message: string, more: { detail?: string; unanswered?: boolean } = {}) {
    super(message);
    this.code = code;
    this.detail = more.detail;
    this.unanswered = more.unanswered ?? false;
  }
}

export function isRefusal(error: unknown, ...codes: RefusalCode[]): error is Refusal {
  return error instanceof Refusal && codes.includes(error.code);
}
