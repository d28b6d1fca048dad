import { type DeliveryReport, type InstanceReport, outputLines } from "../../shared/model/explanation.ts";
import { isSettled } from "../../shared/model/status.ts";
import { isClusterKey } from "../../shared/model/target.ts";
import { commands, views } from "../api.ts";
import { type Child, h } from "../dom.ts";
import { once } from "../live.ts";
import { action } from "./actions.ts";
import { badge, because, clusterLink, clusterName, code, fold, ruleLink, subjectLink, time, yamlOf } from "./common.ts";
import { eventLink, objectList } from "./outcome.ts";

/** What the instance wants at one target, rendered when the fold is opened. */
export function renderedFold({ rule, id, updatedAt }: InstanceReport, cluster: string, open: boolean): HTMLElement {
  const load = (): Child =>
    once(views.rendering({ rule, instance: id, cluster }), ({ objects, notes }) => [
      objects.length > 0 && code(objects.map(yamlOf).join("\n---\n")),
      notes.map((note) => h("p", "muted", note)),
      objects.length + notes.length === 0 && h("p", "muted", "It renders no objects."),
    ]);
  const title = isClusterKey(cluster) ? `Objects for ${clusterName(cluster)}` : `What goes to ${cluster}`;
  const element = fold(`rendered ${id} ${cluster}`, title, load, open);
  // Each retry of a delivery redraws the page, and must not render its objects again.
  element.dataset.version = String(updatedAt);
  return element;
}

/** Only Sveltos has any use for a profile, so it stays folded. */
export function profileFold({ id, profile }: InstanceReport): Child {
  return (
    profile.length > 0 && fold(`profile ${id}`, "What the rule keeps", () => code(profile.map(yamlOf).join("\n---\n")))
  );
}

export function answerOf({ id }: InstanceReport, delivery: DeliveryReport): HTMLElement {
  const { cluster, status, reason, objects, changes, updatedAt, changedAt, remarks = [], outputs } = delivery;
  const key = `now ${id} ${cluster}`;
  // A check that finds nothing to do stores the record too.
  const at = isSettled(status) ? (changedAt ?? updatedAt) : updatedAt;
  return h(
    "div",
    "answer",
    h("div", "row", badge(status), h("strong", {}, clusterLink(cluster, key)), at !== undefined && time(at)),
    because(reason),
    objectList(
      key,
      cluster,
      changes.length > 0 ? changes : objects.map((object) => ({ object })),
      status === "dry-run" ? "would be " : "",
    ),
    [...remarks, ...outputLines(outputs)].map((line) => h("p", "muted", line)),
  );
}

export function instanceHeading({ rule, id, subject, status, phase, updatedAt }: InstanceReport): HTMLElement {
  return h("div", "row", badge(phase ?? status), ruleLink(rule, id), subjectLink(subject, id), time(updatedAt));
}

function moveButton({ rule, id, subject, request }: InstanceReport): Child {
  if (!request) return undefined;
  const button = action({
    label: "Approve the move",
    key: `approve ${rule} ${id}`,
    run: () => commands.approve({ rule, instance: id, revision: request }),
    confirm: `"${subject}" will move to another cluster, and its old objects will then be deleted. No data is copied.`,
    primary: true,
  });
  return h("div", "row", button);
}

export function instanceCard(instance: InstanceReport): HTMLElement {
  const { id, causedBy, stuckOn, status, reason, deliveries } = instance;
  return h(
    "article",
    "card stack",
    instanceHeading(instance),
    because(reason),
    moveButton(instance),
    deliveries.map((delivery) => [
      answerOf(instance, delivery),
      delivery.status !== "withdrawn" && renderedFold(instance, delivery.cluster, false),
    ]),
    profileFold(instance),
    causedBy &&
      causedBy.hash !== stuckOn?.hash &&
      h(
        "p",
        {},
        eventLink(causedBy, id, `The event that ${status === "deleted" ? "withdrew it" : "asked for its objects"}`),
      ),
    stuckOn &&
      h("p", {}, eventLink(stuckOn, `stuck ${id}`, `The event that ${status === "failed" ? "fails" : "waits"}`)),
  );
}
