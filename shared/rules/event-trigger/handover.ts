// The first stage for `--delivery sveltos`: a profile that is complete, and safe to render again, without fairlead.

import {
  inheritedAnnotations,
  isDeliverable,
  type Locate,
  ownOutput,
  readTemplate,
  runTemplate,
  templateRef,
} from "../../content/references.ts";
import { LUA, type Syntax, stagesOf, syntaxOf, TEMPLATE } from "../../content/templates.ts";
import { type Document, entriesOf } from "../../model/document.ts";
import { Halt } from "../../model/halt.ts";
import { hashOf } from "../../model/hash.ts";
import { type Json, type JsonObject, listAt, objectAt, type Path, setText, textAt } from "../../model/json.ts";
import { isSecret, mayDeclareSecret, objectKey, refOf } from "../../model/objects.ts";
import { formatPath } from "../../schema/check.ts";
import { runAt } from "../../schema/source.ts";
import { deferredPlainText, type Fragment, fragmentText, hasActions } from "../../template/index.ts";
import type { FirstStage } from "./first-stage.ts";
import { type Content, holderText, kustomizeText, mayBeRunTwice } from "./holder-text.ts";
import { holderLabels, holderName, holderObject } from "./profile.ts";
import { CONSUMED, type TriggerSpec } from "./schema.ts";
import { cannotHandOver, NO_HANDLEBARS } from "./unsupported.ts";

interface HandoverInput {
  stage: FirstStage;
  /** The profile's metadata. */
  metadata: JsonObject;
  /** The names that Sveltos gave to holders. */
  names: Record<string, string>;
  holders: Map<string, JsonObject>;
}

/** `rendered` is the trigger's spec with its strings as Go would print them. Gives the spec for Sveltos. */
export async function handOver(
  stage: FirstStage,
  rendered: JsonObject,
  { metadata, names }: Pick<HandoverInput, "metadata" | "names">,
): Promise<{ spec: JsonObject; holders: JsonObject[] }> {
  const handover: HandoverInput = { stage, metadata, names, holders: new Map() };
  const spec = structuredClone(rendered);
  const moved = escapeFields(handover, spec);
  checkCopied(stage, spec as TriggerSpec);

  for (const [list, content] of [
    ["helmCharts", "helm"],
    ["kustomizationRefs", "kustomize"],
  ] as const) {
    for (const [index, item] of objectsAt(spec, list).entries()) {
      const own = moved.get(`${list} ${index}`);
      const first = own ? [putInHolder(handover, { kind: "Values", name: `${list}-${index}` }, own)] : [];
      const valuesFrom = [
        ...first,
        ...(await resolveSources(handover, rendered, [list, index, "valuesFrom"], content)),
      ];
      if (valuesFrom.length > 0) item.valuesFrom = valuesFrom;
    }
  }
  if (spec.patchesFrom) spec.patchesFrom = await resolveSources(handover, rendered, ["patchesFrom"], "patches");

  const policyRefs: JsonObject[] = [];
  for (const [index, entry] of objectsAt(rendered, "policyRefs").entries()) {
    const escaped = objectAt(spec, "policyRefs", index);
    const passed = entry.remoteURL ? escaped : stage.placed(escaped);
    const target = isDeliverable(entry) ? await resolve(handover, stage.placed(entry), "manifests") : {};
    if (target) policyRefs.push({ ...passed, ...target });
  }
  if (spec.policyRefs) spec.policyRefs = policyRefs;
  return { spec, holders: [...handover.holders.values()] };
}

function objectsAt(root: Json, ...path: Path): JsonObject[] {
  return listAt(root, ...path) as JsonObject[];
}

interface HolderContent {
  annotations: JsonObject;
  texts: [string, string][];
  secret: boolean;
}

/** Sveltos renders each of these strings once more. Gives the inline values that cannot stay in the profile. */
function escapeFields({ stage }: HandoverInput, spec: JsonObject): Map<string, HolderContent> {
  const moved = new Map<string, HolderContent>();
  for (const { path } of stage.trigger.fields) {
    const [list, index = 0, field, key = "values"] = path;
    if (CONSUMED.includes(list as keyof TriggerSpec)) continue;
    const { fragment, secret } = stage.field(path);
    const locate = stage.locate(path);
    requireGo(stage.trigger.syntax, hasActions(fragment), locate);
    const write = (text: () => string): string => runAt(locate, () => stage.read.secrecy.sawSecret, text);
    const helm = list === "helmCharts";
    if (field === "values" && (secret || (helm && mayBeRunTwice(fragment)))) {
      // Kustomize's template sources come next after the inline values, and so do Helm's plain ones.
      const template = !helm || hasActions(fragment);
      const text = write(() => (helm ? fragmentText(fragment, { template }) : kustomizeText(fragment, template)));
      const earlier = moved.get(`${list} ${index}`)?.texts ?? [];
      const annotations: JsonObject = template ? { [TEMPLATE]: "ok" } : {};
      moved.set(`${list} ${index}`, { annotations, texts: [...earlier, [String(key), text]], secret });
      delete objectAt(spec, ...path.slice(0, -1))[path.at(-1) as string];
    } else if (field === "values") {
      const text = write(() => (helm ? fragmentText(fragment, { template: true }) : kustomizeText(fragment, true)));
      setText(spec, path, text);
    } else if (secret && !["name", "namespace"].includes(String(path.at(-1)))) {
      const message = `${formatPath(["spec", ...path])} would put secret data in a ClusterProfile; only values can hold it`;
      throw new Halt("Fail", { code: "SecretData", message, location: locate() });
    } else {
      setText(
        spec,
        path,
        write(() => deferredPlainText(fragment)),
      );
    }
  }
  return moved;
}

function checkCopied(stage: FirstStage, { patches = [], templateResourceRefs = [] }: TriggerSpec): void {
  for (const [index, { patch }] of patches.entries()) {
    requireGo(stage.trigger.syntax, patch.includes("{{"), stage.locate(["patches", index, "patch"]));
  }
  for (const [index, { resource }] of templateResourceRefs.entries()) {
    const own = ownOutput(stage.generated, templateRef(resource as JsonObject));
    if (!own || own.ref.kind === resource.kind) continue;
    const message = `${own.ref.name} holds secret data, so Sveltos would find no ConfigMap of that name; use secretGenerator`;
    throw new Halt("Fail", { code: "SecretData", message, location: stage.locate(["templateResourceRefs", index])() });
  }
}

function requireGo(syntax: Syntax, deferred: boolean, locate: Locate): void {
  if (syntax !== "go" && deferred) throw cannotHandOver(NO_HANDLEBARS, locate());
}

/** A missing source is passed on as the trigger has it, for Sveltos to look for with the destination's names. */
async function resolveSources(
  handover: HandoverInput,
  rendered: JsonObject,
  path: Path,
  content: Content,
): Promise<JsonObject[]> {
  const { stage } = handover;
  const entries: JsonObject[] = [];
  for (const [index, entry] of objectsAt(rendered, ...path).entries()) {
    const target = await resolve(handover, { ...stage.placed(entry), optional: true }, content);
    const written = objectAt(stage.trigger.spec as Json, ...path, index);
    if (!target) {
      const templated = `${written.name} ${written.namespace}`.includes("{{");
      requireGo(stage.trigger.syntax, templated, stage.locate([...path, index]));
    }
    entries.push({ ...written, ...target });
  }
  return entries;
}

/** What the profile names in place of an entry: the object itself where Sveltos can use it as it is, or else a holder. */
async function resolve(handover: HandoverInput, entry: JsonObject, content: Content): Promise<JsonObject | undefined> {
  const { stage } = handover;
  const document = await readTemplate(entry, stage.read, stage.generated);
  if (!document) return keptHolder(handover, entry);
  const stages = stagesOf(document);
  const syntax = syntaxOf(document, stage.trigger.syntax);
  const annotations = inheritedAnnotations(document);
  if (stages.event && !stages.delivery && LUA in annotations) {
    const message = "event text cannot be kept from running as Lua";
    throw cannotHandOver(message, document.locateKey(["metadata", "annotations", LUA]));
  }
  const texts = entriesOf(document).map(({ key, text, locate }): [string, string] => {
    if (!stages.event) {
      requireGo(syntax, stages.delivery && text.includes("{{"), locate);
      return [key, text];
    }
    const write = (fragment: Fragment): string => {
      requireGo(syntax, stages.delivery && hasActions(fragment), locate);
      return holderText(fragment, content, annotations, stage.trigger.templates.limits);
    };
    const output = runTemplate(stage.read, `${objectKey(document.ref)} ${key}`, locate, (options) =>
      write(stage.trigger.templates.get(text, syntax, "event").fragment(stage.data, options)),
    );
    return [key, output];
  });
  if (!stages.event && document.origin === "cluster") return pointerTo(document.ref.kind, entry);
  const secret = isSecretBy(document, stages.event && stage.read.secrecy.sawSecret, texts);
  return putInHolder(handover, entry, { annotations, texts, secret });
}

function isSecretBy({ ref }: Document, renderedFromSecret: boolean, texts: [string, string][]): boolean {
  return renderedFromSecret || isSecret(ref) || texts.some(([, text]) => mayDeclareSecret(text));
}

function pointerTo(kind: string, named: JsonObject): JsonObject {
  return { kind, namespace: textAt(named, "namespace"), name: textAt(named, "name") };
}

function putInHolder(
  handover: HandoverInput,
  entry: JsonObject,
  { annotations, texts, secret }: HolderContent,
): JsonObject {
  const name = holderName(handover.metadata, entry, handover.names);
  const labels = holderLabels(handover.metadata, entry);
  return keep(handover, holderObject({ name, labels, annotations }, texts, secret));
}

function keep({ holders }: HandoverInput, holder: JsonObject): JsonObject {
  const key = objectKey(refOf(holder));
  if (hashOf(holders.get(key) ?? holder) !== hashOf(holder)) {
    throw new Halt("Fail", { code: "Duplicate", message: `two references need ${key}, with different content` });
  }
  holders.set(key, holder);
  return pointerTo(textAt(holder, "kind"), objectAt(holder, "metadata"));
}

/** Left out of the profile, a template that has gone missing would have Sveltos delete what it supplied. */
function keptHolder(handover: HandoverInput, entry: JsonObject): JsonObject | undefined {
  const name = holderName(handover.metadata, entry, handover.names);
  const holder = handover.stage.occasion.previous?.holders?.find((each) => refOf(each).name === name);
  return holder && keep(handover, holder);
}
