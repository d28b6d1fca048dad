import type { Reason } from "./problem.ts";

/** Thrown by a rule or a reader to end a decision or a render. It never deletes anything. */
export class Halt extends Error {
  override readonly name = "Halt";
  readonly action: "Skip" | "Wait" | "Fail";
  readonly reason: Reason;

  constructor(action: Halt["action"], reason: Reason) {
    super(reason.message);
    this.action = action;
    this.reason = reason;
  }
}

/** The code of work that a restrained script did not finish in its short limit. It has yet to get the whole. */
export const CUT_SHORT = "CutShort";
