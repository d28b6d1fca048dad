import { stringify } from "yaml";
import { openRulesRepository } from "../../shared/adapters/git/rules-repository.ts";
import { publishFiles } from "../../shared/engine/catalog/publish.ts";
import { askForPoll } from "../../shared/engine/repository/tasks.ts";
import { steppedEngine } from "../support/engine.ts";
import { clusterProfile, directory, plainConfigMap, template } from "../support/objects.ts";
import type { TestGit } from "../testbed/git.ts";

export const yamlOf = (documents: unknown[]) => documents.map((each) => stringify(each)).join("---\n");

/** A ClusterProfile that delivers so many ConfigMaps with this value to the namespace of its name. */
export const profile = (name: string, value: string, count = 1) => [
  clusterProfile(name),
  template(name, Array.from({ length: count }, (_, n) => plainConfigMap(name, `c${n}`, value)).join("\n---\n"), {}),
];

export const BROKEN = yamlOf([clusterProfile("broken", { tier: "high" })]);

let repositories = 0;

/** The stepped engine, following the folder `rules` of a new repository. The statuses that it sets end in `statuses`. */
export async function following(server: TestGit, files: unknown[] = [directory("a")], parts: object = {}) {
  const repo = server.repository(`rules-${repositories++}`);
  const location = { url: repo.url, ref: "main", path: "rules" };
  const statuses = [];
  const host = { fault: undefined as Error | undefined, tries: 0 };
  const repository = {
    ...openRulesRepository({
      location,
      intervalMs: 60_000,
      remote: async () => location,
      host: "none",
      api: undefined,
    }),
    async setStatus(status) {
      host.tries++;
      if (host.fault) throw host.fault;
      return statuses.push(status) > 0;
    },
  };
  const engine = steppedEngine(undefined, { rulesRepository: repository, ...parts });
  const edit = async (documents: unknown[], more: object = {}) => {
    const text = yamlOf(documents);
    const errors = await publishFiles(engine.ctx, {
      files: [{ path: "/etc/hub/all.yaml", text }],
      problems: [],
      ...more,
    });
    await engine.drain();
    return errors;
  };
  await edit(files, { follows: location });
  const poll = async () => {
    engine.clock.now += 1000;
    await askForPoll(engine.ctx);
    await engine.drain();
  };
  return {
    ...engine,
    repo,
    repository,
    host,
    edit,
    poll,
    statusesOf: (commit: string) =>
      statuses.filter((each) => each.commit === commit).map(({ state, description }) => `${state}: ${description}`),
    catalog: async () => (await engine.api.status()).catalog,
    /** Takes documents for `rules/all.yaml`, or files. */
    async push(content: unknown[] | Parameters<typeof repo.commit>[1]) {
      const commit = repo.commit("main", Array.isArray(content) ? { "rules/all.yaml": yamlOf(content) } : content);
      await poll();
      return commit;
    },
  };
}
