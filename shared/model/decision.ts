import type { Identity } from "./identity.ts";
import type { Json } from "./json.ts";
import type { Reason } from "./problem.ts";
import type { Count } from "./telemetry.ts";

export type Action = "Create" | "Delete" | "Skip" | "Wait" | "Fail";

/** What is to be delivered. */
export interface Wish<State> {
  state: State;
  /** The keys of the clusters, and of the other targets, that the state is rendered for. */
  targets: string[];
  /** The clusters in which the instance counts towards its rule's fullness. See `SEATS`. */
  seats?: string[] | undefined;
}

/** What a role wants for one instance. Without a Wish, a Delete withdraws, and the other actions leave all as it is. */
export type Decision<State> = {
  reason: Reason;
  /** The instance is decided again then, whether or not anything has changed. */
  wakeAt?: number | undefined;
  /** The instance waits for something that no read announces, and is decided again after growing pauses. */
  polls?: boolean | undefined;
  emit?: Emitted;
  plan?: ForPlan;
} & (
  | (Wish<State> & {
      action: "Create";
      /** For a group: the instances that it stands for. A child that the group no longer names is told so. */
      children?: Child[];
      /** The state is stored, and the instance shows as waiting for `reason`. */
      waiting?: boolean;
    })
  | {
      action: "Delete";
      /**
       * The catalog asks for the deletion, not an event, so the event is kept in case the edit is undone.
       * A `drastic` edit waits for approval however little it deletes.
       */
      edit?: "ordinary" | "drastic";
      /** The objects go only at a later decision, and this is delivered until then. */
      meanwhile?: Wish<State>;
    }
  | {
      action: "Skip" | "Wait" | "Fail";
      /** For a Wait or a Fail: what the earlier events want now, since time goes on for their objects. */
      meanwhile?: Wish<State>;
      /** For a Wait or a Fail: the earlier events' time is over. Their objects go, and the newest event stands alone. */
      lapsed?: boolean;
    }
);

export function wishOf<State>(decision: Decision<State>): Wish<State> | undefined {
  return decision.action === "Create" ? decision : decision.meanwhile;
}

/** Whether the decision withdraws the instance now. */
export function isEnd(
  decision: Decision<unknown>,
): decision is Decision<unknown> & { action: "Delete"; meanwhile: undefined } {
  return decision.action === "Delete" && !decision.meanwhile;
}

/** What a decision sets off beside its own instance. */
export interface Emitted {
  /** Sent before the commit, so no message is lost, and one may come twice or from a decision that never stood. */
  messages?: Message[];
  /** Instances whose resources are to be read again, whether or not those instances exist. Sent like messages. */
  revisit?: Identity[];
  /** Counted after the commit. */
  counts?: Count[];
  /** After the commit, the status of the rule's own object is written again. */
  status?: boolean;
}

/** Only `plan` reads this, and nothing stores it. */
export interface ForPlan {
  /** What the decision made of each thing that it looked at, such as a ref. */
  findings?: Finding[];
  /** Only time stands between the instance and its next step, so the plan skips ahead to `wakeAt`. */
  postponed?: boolean;
}

/** From one instance to a group of the same rule, which is decided because of the message and need not exist yet. */
export interface Message {
  to: Identity;
  body: Json;
}

export interface Child {
  identity: Identity;
  input: Json;
  /** What reports show in place of the id of an event, such as a commit. */
  version: string;
}

export interface Finding {
  subject: string;
  matched: boolean;
  reason: string;
}

/** The code of a Skip that passes its event on, as a message, to a group that will look for itself. */
export const PASSED_ON = "PassedOn";

/** The code of a Delete that the clock has brought about, and no event. */
export const EXPIRED = "Expired";

/** The code of a Delete whose objects stay for a while. */
export const IN_GRACE = "Grace";

/** The code of a wait for a window that the rule itself has asked for. */
export const OUTSIDE_WINDOW = "OutsideWindow";

/** The code of a Create that wants no objects at this time of day. */
export const BETWEEN_WINDOWS = "BetweenWindows";

/** The code of an instance that waits for `fairlead approve`, which answers with a Consent in the instance's inbox. */
export const AWAITS_APPROVAL = "AwaitsApproval";

/** It holds only for the very request that was shown, which is the message of the instance's reason. */
export type Consent = { approved: string };
