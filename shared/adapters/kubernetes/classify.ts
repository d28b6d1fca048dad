import type { V1Status, V1StatusDetails } from "@kubernetes/client-node";
import { isObject, type JsonObject, textAt } from "../../model/json.ts";
import { asWire, itemsOf, type Wire } from "../../model/kubernetes.ts";
import { Refusal, type RefusalCode } from "../../model/refusal.ts";
import type { Answer } from "./transport.ts";

const MALFORMED = /^failed to (?:create typed patch object|convert new object)/;
const TOO_LARGE = /request is too large|message larger than max/;
const WEBHOOK = /admission webhook|failed calling webhook/;
const IMMUTABLE =
  /field is immutable|spec is immutable after creation|may not change once set|cannot change roleRef|updates to statefulset spec/;
// The path stops before any `[name="..."]`, which holds a value.
const MALFORMED_FIELD = /^failed to create typed patch object \([^)]*\): (?:errors:\s+)?\.([\w./-]+)/;
const MAX_DETAIL = 1000;

/** The object in a successful answer. Any other is thrown as a Refusal. */
export function objectIn(answer: Answer, write = false): JsonObject {
  if (answer.status < 300 && isObject(answer.body)) return answer.body;
  throw classify(answer, write);
}

/** Whether the API server itself says that the one object asked for is not there, rather than its kind or the path. */
export function isAbsent({ status, body }: Answer): boolean {
  const { reason, details } = asWire<V1Status>(body);
  return status === 404 && reason === "NotFound" && textAt(details?.name) !== "";
}

export function classify({ status, body }: Answer, write = false): Refusal {
  const failure = asWire<V1Status>(body);
  if (failure.kind !== "Status" && status !== 429) {
    const message = `what answers with ${status} is not a Kubernetes API server`;
    return new Refusal("Unreachable", message, { unanswered: write && status >= 500 });
  }
  const said = textAt(failure.message);
  const code = codeOf(status, said, failure.details);

  const causes = itemsOf(failure.details?.causes);
  const fields = new Set([...causes.map(({ field }) => textAt(field)), MALFORMED_FIELD.exec(said)?.[1]]);
  const named = [...fields].filter(Boolean).join(", ").slice(0, MAX_DETAIL);
  // This answer quotes the whole of the field, such as a Pod template with its environment, so none of it is kept.
  if (code === "Immutable") {
    return new Refusal(code, `${named} cannot be changed: delete the object, or give the new one another name`);
  }
  // A webhook can put any text in `reason`.
  const reason = /^[A-Za-z]{1,40}$/.exec(textAt(failure.reason))?.[0];
  return new Refusal(code, `the server answered ${status}${reason ? ` ${reason}` : ""}${named && ` for ${named}`}`, {
    detail: said.slice(0, MAX_DETAIL) || undefined,
    unanswered: write && status >= 500 && code === "Unavailable" && !WEBHOOK.test(said),
  });
}

function codeOf(status: number, said: string, details: Wire<V1StatusDetails> | undefined): RefusalCode {
  const causes = itemsOf(details?.causes);
  if (MALFORMED.test(said)) return "Invalid";
  if (status === 422) {
    if (causes.some(({ field }) => field === "metadata.uid")) return "Stale";
    const immutable = causes.length > 0 && causes.every(({ message }) => IMMUTABLE.test(textAt(message)));
    return immutable ? "Immutable" : "Invalid";
  }
  if (WEBHOOK.test(said)) return status >= 500 ? "Unavailable" : "Forbidden";
  switch (status) {
    case 400:
    case 413:
      return "Invalid";
    case 403:
      return causes.some(({ reason }) => reason === "NamespaceTerminating") ? "Terminating" : "Forbidden";
    case 404:
      return details?.kind === "namespaces" ? "NamespaceMissing" : "UnknownKind";
    case 409:
      return "Stale";
    case 410:
      return "Expired";
    default:
      return TOO_LARGE.test(said) ? "Invalid" : "Unavailable";
  }
}
