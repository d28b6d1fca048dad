import { documentsOf } from "../../content/fleet.ts";
import { requirementsOf } from "../../match/labels.ts";
import type { Document } from "../../model/document.ts";
import { hashOf } from "../../model/hash.ts";
import type { Path } from "../../model/json.ts";
import { annotationsOf } from "../../model/objects.ts";
import { ADVISERS, type CompileInput, type DocumentKind, type RuleKind } from "../../model/rule-kind.ts";
import { checkAnnotationNames } from "../../schema/annotations.ts";
import { checkSpec, formatPath } from "../../schema/check.ts";
import { durationSchema, millisecondsOf } from "../../schema/duration.ts";
import { annotatedWishes, IMAGE_LIST } from "./annotations.ts";
import { pathOf } from "./fields.ts";
import { bytewise, globOf } from "./policy.ts";
import { reasonOf } from "./refusal.ts";
import { RIGHTS } from "./rights.ts";
import { NO_HUB, ruleOf } from "./rule.ts";
import { UPDATER_FIELDS, updaterSchema } from "./schema.ts";
import { isUnread, type Selector, scoreOf, type Updater } from "./select.ts";
import { APPLICATION, IMAGE_UPDATER } from "./state.ts";
import { parseTarget } from "./target.ts";
import { unreadAnnotations } from "./unread.ts";
import { checkWish, type Wish, wishOf } from "./wish.ts";

const INTERVAL = "fairlead.dev/interval";
/** These refusals stop one image, and leave the rest of the rule in force. */
const TOLERATED = new Set(["Unsupported", "ForeignSecret"]);

const UPDATERS: DocumentKind = { ...IMAGE_UPDATER, namespaced: true, spec: updaterSchema, templates: UPDATER_FIELDS };

/** Argo CD Image Updater's resource, and through it the annotations on Applications. */
export const imageUpdateKind: RuleKind = {
  reads: [UPDATERS],
  rights: RIGHTS,
  async compile(input) {
    const hub = input.clusters.find(({ management }) => management)?.key;
    const namespaces = new Map<string, Updater[]>();
    for (const document of documentsOf(input, UPDATERS).sort((a, b) => bytewise(a.ref.name, b.ref.name))) {
      const namespace = document.ref.namespace || "default";
      const neighbours = namespaces.get(namespace) ?? [];
      const updater = compile(document, namespace, input);
      if (updater) neighbours.push({ ...updater, pushed: document.origin === "git", neighbours });
      if (!hub) input.report.warn(NO_HUB.code, document.locate(["kind"]), NO_HUB.message);
      namespaces.set(namespace, neighbours);
    }
    for (const document of documentsOf(input, { ...UPDATERS, ...APPLICATION }))
      checkApplication(document, namespaces.get(document.ref.namespace || "default") ?? [], input);
    const rules = [...namespaces.values()].flat().map((updater) => ruleOf(updater, hub));
    return { rules, sources: [], offers: [ADVISERS.offer(unreadAnnotations(namespaces))] };
  },
};

function compile(
  document: Document,
  namespace: string,
  { report }: CompileInput,
): Omit<Updater, "pushed" | "neighbours"> | undefined {
  const spec = checkSpec(document, updaterSchema, report);
  checkAnnotationNames(document, [INTERVAL], report);
  const interval = annotationsOf(document.object)[INTERVAL] ?? "2m";
  const intervalMs = durationSchema.safeParse(interval).success ? millisecondsOf(interval) : 0;
  if (intervalMs < 1000) {
    const message = `the annotation ${INTERVAL} must be a duration of at least 1s, such as 5m`;
    report.error("InvalidField", document.locate(["metadata", "annotations", INTERVAL]), message);
  }
  if (!spec || intervalMs < 1000) return undefined;
  if (spec.namespace && spec.namespace !== namespace) {
    const message = `spec.namespace is not supported: only the Applications in ${namespace} are selected`;
    report.warn("Unsupported", document.locate(["spec", "namespace"]), message);
  }

  const checking = (path: Path, check: (warn: (message: string) => void) => void): void => {
    const say = (how: "warn" | "error", code: string, message: string): void =>
      report[how](code, document.locate(path), `${formatPath(path)}: ${message}`);
    try {
      check((message) => say("warn", "InvalidField", message));
    } catch (error) {
      const { code, message } = reasonOf(error);
      say(TOLERATED.has(code) ? "warn" : "error", code, message);
    }
  };
  const selectors: Selector[] = [];
  for (const [index, ref] of spec.applicationRefs.entries()) {
    const path = ["spec", "applicationRefs", index];
    checking([...path, "namePattern"], () => {
      selectors.push({ ref, named: globOf(ref.namePattern), labels: requirementsOf(ref.labelSelectors) });
    });
    for (const [at, image] of (ref.images ?? []).entries())
      checking([...path, "images", at], (warn) => checkWhole(wishOf(spec, ref, image), namespace, warn));
  }
  const key = `${IMAGE_UPDATER.kind}/${namespace}/${document.ref.name}`;
  return {
    key,
    namespace,
    spec,
    hash: hashOf([key, spec]),
    intervalMs,
    selectors: selectors.sort((a, b) => scoreOf(b) - scoreOf(a)),
  };
}

function checkWhole(wish: Wish, namespace: string, warn: (message: string) => void): void {
  for (const key of Object.values(wish.manifestTargets?.helm ?? {})) if (key) pathOf(key);
  if (checkWish(wish, namespace, warn).git) parseTarget(wish.writeBackTarget);
}

/** An Application among the files is not acted on, since only the cluster knows what runs. It can still be checked. */
function checkApplication(document: Document, updaters: Updater[], { report }: CompileInput): void {
  const { object, ref } = document;
  if (!annotationsOf(object)[IMAGE_LIST]) return;
  const warn = (message: string, code = "InvalidField"): void =>
    report.warn(code, document.locateKey(["metadata", "annotations", IMAGE_LIST]), message);
  if (isUnread(updaters, object))
    warn(
      'its annotations count once an ImageUpdater of its namespace selects it with "useAnnotations: true"',
      "Unused",
    );
  try {
    for (const wish of annotatedWishes(object, warn)) checkWhole(wish, ref.namespace || "default", warn);
  } catch (error) {
    const { code, message } = reasonOf(error);
    warn(message, code);
  }
}
