// The scan's children, one for each Git repository and for each Application that is written to.

import { COMMITS } from "../../destinations/git/effect.ts";
import type { Decision } from "../../model/decision.ts";
import type { Effect } from "../../model/effect.ts";
import { DECLINED, GIT } from "../../model/git.ts";
import { Halt } from "../../model/halt.ts";
import { hashOf } from "../../model/hash.ts";
import { type JsonObject, textAt } from "../../model/json.ts";
import { uidOf } from "../../model/kubernetes.ts";
import { type Amendment, OBJECTS } from "../../model/manifest.ts";
import type { Reader } from "../../model/reader.ts";
import type { DecisionInput } from "../../model/role.ts";
import { GitFiles } from "./check/files.ts";
import { type Draft, prepare, writeChecked } from "./check/index.ts";
import { sourceTrees } from "./check/repositories.ts";
import { commitsFor } from "./commits.ts";
import { fieldsOf } from "./fields.ts";
import { gitAccess } from "./git-access.ts";
import { versionText } from "./reference.ts";
import { reasonOf, refuse, someOf } from "./refusal.ts";
import { seniorsOf, yieldingTo } from "./rivals.ts";
import type { Updater } from "./select.ts";
import { outlineOf } from "./sources.ts";
import { APPLICATION, type Item, type Update, type Write } from "./state.ts";

export async function decideWrite(
  { parent, previous, deliveries }: DecisionInput<Write, never, Write>,
  target: string,
): Promise<Decision<Write>> {
  if (!parent?.wantsChild)
    return { action: "Delete", reason: { code: "UpToDate", message: "nothing is left to write" } };
  // Another poll alone is no reason to push again to a branch that forbids it.
  const [last] = previous && isSameWork(previous, parent.input) ? await deliveries() : [];
  const futile = previous && last?.reason?.code === DECLINED && { state: previous, targets: [last.target] };
  const { state, targets } = futile || { state: parent.input, targets: [target] };
  const versions = state.items.flatMap(({ updates }) => updates.map((each) => `${each.image}:${versionText(each)}`));
  const names = state.items.map(({ application }) => application.name);
  return {
    action: "Create",
    reason: { code: "Chosen", message: `${someOf(versions)} for ${someOf(names)}` },
    state,
    targets,
  };
}

function isSameWork(one: Write, other: Write): boolean {
  const workOf = ({ items }: Write): string => hashOf(items.map((item) => ({ ...item, round: 0 })));
  return workOf(one) === workOf(other);
}

export async function renderCommits(updater: Updater, { items }: Write, hub: string, read: Reader): Promise<Effect> {
  if (!read.use(GIT)) return COMMITS.of({ commits: [], refused: [] }, { unfetched: ["the commits to Git"] });
  return COMMITS.of(await commitsFor(updater, items, hub, read), { notify: "status" });
}

export async function renderAmendment(
  updater: Updater,
  { items }: Write,
  cluster: string,
  read: Reader,
): Promise<Effect> {
  const [first] = items as [Item];
  const ref = { ...APPLICATION, namespace: first.namespace, name: first.application.name };
  const treeOf = sourceTrees(gitAccess({ ...updater, namespace: first.namespace }, cluster, read), read);
  const files = new GitFiles((source) => treeOf(source, first.application.project));
  try {
    const live = await read.live(cluster, ref, undefined);
    yieldingTo(seniorsOf(updater), live ? [live] : [])(first);
    if (isMeant(live, first)) await prepare(draftsOf(live, first, files), files);
    // Trying it now gives a fault its reason. One that only shows in the moment of writing is left for the next round.
    amended(live, first, files);
  } catch (error) {
    throw new Halt("Fail", reasonOf(error));
  }
  const edit: Amendment["edit"] = (live) => {
    try {
      return amended(live, first, files);
    } catch (error) {
      return void reasonOf(error);
    }
  };
  return OBJECTS.of({ manifests: [], amendments: [{ ref, id: hashOf(first), edit }] }, { notify: "status" });
}

/** An Application that was made anew, or whose sources have been rearranged, brings a new decision. */
function isMeant(live: JsonObject | undefined, { application, updates }: Item): live is JsonObject {
  const isInPlace = ({ place: { source } }: Update): boolean =>
    !source || textAt(live, ...source.at, "repoURL") === source.url;
  return live !== undefined && uidOf(live) === application.uid && updates.every(isInPlace);
}

/** They edit `application` itself. */
function draftsOf(application: JsonObject, { updates }: Item, { read }: GitFiles): Draft[] {
  return updates.map((update) => ({
    update,
    label: update.alias,
    fields: fieldsOf(application),
    snapshot: () => ({ application: structuredClone(outlineOf(application)), read, document: null }),
  }));
}

function amended(live: JsonObject | undefined, item: Item, files: GitFiles): JsonObject | undefined {
  if (!isMeant(live, item)) return undefined;
  const next = structuredClone(live);
  const outcomes = writeChecked(draftsOf(next, item, files));
  if (outcomes.some(({ old }) => old !== undefined)) return next;
  // An image that is held back is reported once the others have been written.
  const held = outcomes.find((each) => each.held)?.held;
  return held ? refuse("Downgrade", held) : undefined;
}
