// The one instance of a rule without `when`.
import type { Consent } from "../../model/decision.ts";
import { NO_CLUSTER } from "../../model/identity.ts";
import { declareRole, type NamedRole } from "../../model/role.ts";
import type { Automation, State } from "./automation.ts";
import { decideLife, reshaped, type Start } from "./life.ts";
import { render } from "./render.ts";

const ALWAYS = declareRole<State, Consent>("always");

/** In a rule that has a `when`, the role only withdraws the instance from before an edit. */
export function alwaysRole(automation: Automation): NamedRole {
  if (automation.spec.when) return ALWAYS.implement({ triggers: [], decide: () => reshaped("when") });
  const key = automation.document.ref.name;
  const start: Start = {
    about: { key },
    since: 0,
    reason: { code: "Always", message: 'the rule has no "when", so it always holds' },
  };
  return ALWAYS.implement({
    triggers: [{ on: "standing", identities: [ALWAYS.identity(NO_CLUSTER, key)] }],
    decide: (input, read) => decideLife(automation, input, read, () => start),
    render: (input, read) => render(automation, input, read),
  });
}
