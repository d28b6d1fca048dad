// Each Kubernetes Event and each alert is an instance of its own, so that an unsendable report delays nothing else.

import { requireAllowed } from "../../content/allowed-address.ts";
import { escapeForSlack } from "../../content/slack.ts";
import { MESSAGE, type Post } from "../../destinations/message/effect.ts";
import { backOff } from "../../helpers/back-off.ts";
import type { Decision, Message } from "../../model/decision.ts";
import type { Effect } from "../../model/effect.ts";
import { subjectOf } from "../../model/event.ts";
import { Halt } from "../../model/halt.ts";
import { type JsonObject, textAt } from "../../model/json.ts";
import { eventAbout } from "../../model/kubernetes.ts";
import { type Amendment, OBJECTS } from "../../model/manifest.ts";
import { objectKey, refOf, withEncodedData } from "../../model/objects.ts";
import type { Reader } from "../../model/reader.ts";
import type { DecisionInput, RenderInput } from "../../model/role.ts";
import { ALLOWANCES } from "../../model/services.ts";
import type { KindCounter } from "../../model/telemetry.ts";
import { DAY_MS, ended, HOUR_MS, MINUTE_MS, type Policy } from "./policy.ts";
import { REPORT, type Report, type ReportState } from "./state.ts";

/** Kubernetes itself forgets an Event after an hour. An alert outlasts its day of tries, so that it becomes a dead letter. */
const GIVE_UP_MS = { event: HOUR_MS, alert: 2 * DAY_MS };
/** The dead letter of an alert goes with its instance. */
const FAILED_ALERT_MS = 14 * DAY_MS;
const COLORS = { Reloaded: "good", ReloadNeeded: "warning", ReloadFail: "danger", ReloadReverted: "danger" };

export const RELOADS = {
  name: "reloads",
  help: "Workloads that a changed ConfigMap or Secret reached, by rule, cluster and what came of it.",
  labels: ["rule", "cluster", "outcome"],
} as const satisfies KindCounter;

export function messageFor(cluster: string, report: Report): Message {
  return REPORT.message(REPORT.identity(cluster, subjectOf(report.about), [report.channel, report.id]), report);
}

export async function decideReport(
  { spec, namespace }: Policy,
  { identity, previous, inbox, deliveries }: DecisionInput<ReportState, Report>,
  read: Reader,
): Promise<Decision<ReportState>> {
  const now = read.now();
  const [fresh] = await inbox();
  const state = previous ?? (fresh && { report: fresh, at: now });
  if (!state) return ended({ code: "Sent", message: "there is nothing to send" });
  const { channel, code } = state.report;
  const what = `the ${channel === "event" ? "Event" : "alert"} ${code}`;
  const [delivery] = await deliveries();
  const status = delivery?.status;
  if (status === "delivered") return ended({ code: "Sent", message: `${what} was sent` });
  if (status === "dry-run") return ended({ code: "DryRun", message: `the dry run kept ${what} from being sent` });
  const giveUpAt = state.at + (channel === "alert" && status === "failed" ? FAILED_ALERT_MS : GIVE_UP_MS[channel]);
  if (now >= giveUpAt || (channel === "alert" && !spec.alert))
    return ended({ code: "GivenUp", message: `${what} was given up` });
  const wakeAt = Math.min(giveUpAt, backOff(now, state.at, MINUTE_MS, HOUR_MS));
  const webhook = channel === "alert" && MESSAGE.target(`${namespace}/${spec.alert?.secretRef.name}`);
  return {
    action: "Create",
    reason: { code: "Sending", message: `${what} is to be sent` },
    state,
    // A report that is under way stays with its target, or both targets might get it.
    targets: [delivery?.target ?? (webhook || identity.cluster)],
    wakeAt,
  };
}

export async function renderReport(
  policy: Policy,
  { identity, state }: RenderInput<ReportState>,
  read: Reader,
): Promise<Effect> {
  const once = { syncMode: "OneTime", notify: "instance" } as const;
  if (state.report.channel === "alert")
    return MESSAGE.of(await postOf(policy, state.report, identity.cluster, read), once);
  const event = eventOf(state);
  const amendment: Amendment = { ref: refOf(event), id: state.report.id, edit: (live) => (live ? undefined : event) };
  return OBJECTS.of({ manifests: [], amendments: [amendment] }, once);
}

function eventOf({ report: { id, about, code, message }, at }: ReportState): JsonObject {
  const warning = code !== "Reloaded" && code !== "ReloadNeeded";
  return eventAbout(about, { code, message: message.slice(0, 1024), warning, at, id });
}

async function postOf(
  { spec: { alert }, namespace, origin }: Policy,
  report: Report,
  cluster: string,
  read: Reader,
): Promise<Post> {
  if (!alert) throw new Halt("Wait", { code: "Outdated", message: "the rule no longer alerts" });
  const { name, key } = alert.secretRef;
  const ref = { apiVersion: "v1", kind: "Secret", namespace, name };
  const secret = (await read.get(ref))?.object;
  const url = Buffer.from(textAt(secret && withEncodedData(secret), "data", key), "base64")
    .toString()
    .trim();
  if (!url) {
    const message = `${objectKey(ref)} ${secret ? `has no key "${key}"` : "does not exist"}, so there is no URL to alert`;
    throw new Halt("Wait", { code: "MissingSecret", message });
  }
  const { allowNotify } = read.use(ALLOWANCES);
  // Alerts are older than the setting, so those of a management cluster are free until the operator uses it.
  if (origin === "git" || allowNotify.length > 0)
    requireAllowed(url, `the URL in ${objectKey(ref)}`, { namespace, isInFiles: origin === "files" }, allowNotify);
  const { about, code, message } = report;
  const where = read.clusters.get(cluster)?.name ?? cluster;
  const text = `${alert.prefix ? `${alert.prefix} : ` : ""}${about.kind} ${subjectOf(about)} in ${where}: ${message}`;
  if (alert.sink === "text") return { url, contentType: "text/plain; charset=utf-8", body: text };
  const body =
    alert.sink === "slack"
      ? { attachments: [{ text: escapeForSlack(text), color: COLORS[code], author_name: "fairlead" }] }
      : { text };
  return { url, contentType: "application/json", body: JSON.stringify(body) };
}
