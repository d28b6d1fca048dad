// Sorts the updates for one repository by branch and by credentials.
import type { Commit, Commits } from "../../destinations/git/effect.ts";
import { projectOf, repositoryKey } from "../../model/git.ts";
import { Halt } from "../../model/halt.ts";
import { hashOf } from "../../model/hash.ts";
import type { Reason } from "../../model/problem.ts";
import type { Reader } from "../../model/reader.ts";
import { trackedIn } from "./application.ts";
import { sourceTrees } from "./check/repositories.ts";
import { CONFIG, textsIn } from "./config.ts";
import type { Place } from "./forms.ts";
import { gitAccess } from "./git-access.ts";
import { branchOf } from "./message.ts";
import { reasonOf, refuse } from "./refusal.ts";
import { mayWriteToGit, seniorsOf, yieldingTo } from "./rivals.ts";
import type { Updater } from "./select.ts";
import { outlineOf } from "./sources.ts";
import { APPLICATION, type Item, type Update } from "./state.ts";
import { type GitItem, writeFiles } from "./write-files.ts";

type Destination = Pick<Commit, "remote" | "base" | "branch" | "request">;

export async function commitsFor(updater: Updater, items: Item[], cluster: string, read: Reader): Promise<Commits> {
  const { key: rule, namespace } = updater;
  const config = await textsIn(read, namespace, CONFIG);
  const setting = (key: string): string => config.get(`git.${key}`)?.trim() ?? "";
  if (setting("commit-signing-key") || setting("commit-method") === "api") {
    const message = `the ConfigMap ${CONFIG} asks for signed commits, which are not supported, so none is made`;
    throw new Halt("Wait", { code: "Unsupported", message });
  }
  const line = (text: string): string => text.replace(/[<>\n\r\0]/g, "");
  const author = {
    name: line(setting("user")) || "fairlead",
    email: line(setting("email")) || "noreply@fairlead.invalid",
  };
  const signOff = setting("commit-sign-off") === "true" ? `Signed-off-by: ${author.name} <${author.email}>` : "";
  const style = { template: setting("commit-message-template"), signOff };
  const access = gitAccess(updater, cluster, read);
  const treeOf = sourceTrees(access, read);

  async function destinationOf({ application, updates }: Item, { place, git }: Update): Promise<Destination> {
    const { url, path, base, branch } = place.file as NonNullable<Place["file"]>;
    const { remote, api } = await access(url, git?.secret ?? "", application.project);
    const common = { remote, base: base || undefined, request: undefined };
    if (!git?.forge)
      return { ...common, branch: branch ? branchOf(branch, namespace, application.name, updates) : undefined };
    if (!remote.password && !remote.token && !remote.app)
      refuse("MissingSecret", "a pull request needs a token or a GitHub App");
    return {
      ...common,
      // The branch does not depend on the tag, so the next tag finds the same request.
      branch: `image-updater-${hashOf([rule, repositoryKey(url), base, path]).slice(0, 12)}`,
      request: { project: projectOf(remote, git.forge, api), labels: git.labels },
    };
  }

  const seniors = seniorsOf(updater).filter(mayWriteToGit);
  const applications = seniors.length > 0 ? await read.list(cluster, { ...APPLICATION, namespace }) : [];
  const giveWay = yieldingTo(seniors, applications);
  const commits = new Map<string, Commit<GitItem>>();
  const refused: Reason[] = [];
  for (const stored of items) {
    let item: GitItem;
    const parts = new Map<string, { destination: Destination; updates: Update[] }>();
    try {
      giveWay(stored);
      item = await completed(updater, stored, cluster, read);
      for (const update of item.updates) {
        const destination = await destinationOf(item, update);
        const key = hashOf(destination);
        parts.set(key, { destination, updates: [...(parts.get(key)?.updates ?? []), update] });
      }
    } catch (error) {
      const { code, message } = reasonOf(error);
      refused.push({ code, message: `${namespace}/${stored.application.name}: ${message}` });
      continue;
    }
    for (const [key, { destination, updates }] of parts) {
      const write: Commit<GitItem>["write"] = (tree, all) => writeFiles(tree, all, style, treeOf);
      const commit = commits.get(key) ?? {
        ...destination,
        author,
        items: [],
        // Other repositories are read with the credentials of this namespace.
        writer: hashOf(["images", style, namespace]),
        write,
      };
      commit.items.push({ ...item, updates });
      commits.set(key, commit);
    }
  }
  return { commits: [...commits.values()], refused };
}

/** An item that an older fairlead stored has neither the Application's sources nor which of them an image is in. */
async function completed(updater: Updater, item: Item, cluster: string, read: Reader): Promise<GitItem> {
  const { namespace, application, outline, updates } = item;
  if (outline) return { ...item, outline };
  const live = await read.live(cluster, { ...APPLICATION, namespace, name: application.name }, undefined);
  if (!live) refuse("Gone", "the Application cannot be read");
  const { images } = trackedIn(updater, live).member;
  const placed = (update: Update): Update => ({
    ...update,
    place: { ...images.find(({ alias }) => alias === update.alias)?.place, ...update.place },
  });
  return { ...item, outline: outlineOf(live), updates: updates.map(placed) };
}
