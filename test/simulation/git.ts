import { ArtifactError } from "../../shared/model/artifact.ts";
import type { CommitStatus, Git, Tree } from "../../shared/model/git.ts";
import { INJECTED, type Process } from "./process.ts";

type Content = Record<string, string>;

/** One repository and its host, in memory, behind a network. */
export class SimulatedGit {
  readonly branches = new Map<string, string>();
  /** The last one of each commit. */
  readonly statuses = new Map<string, CommitStatus["state"]>();
  writeRequests = 0;
  down = false;
  readonly #commits = new Map<string, Content>();
  readonly #onPush: (before: Content, after: Content) => void;

  /** `onPush` hears of each commit that fairlead makes. */
  constructor(onPush: (before: Content, after: Content) => void) {
    this.#onPush = onPush;
    this.commit("main", {});
  }

  commit(branch: string, files: Content): string {
    const commit = String(this.#commits.size + 1)
      .padEnd(39, "f")
      .concat("0");
    this.#commits.set(commit, { ...this.filesOf(branch), ...files });
    this.branches.set(branch, commit);
    return commit;
  }

  filesOf(branch: string): Content {
    return this.#commits.get(this.branches.get(branch) ?? "") ?? {};
  }

  seenBy(process: Process): Git {
    const ask = <Answer>(what: string, writes: boolean, perform: () => Answer): Promise<Answer> =>
      process.call({
        describe: () => `git: ${what}`,
        risk: writes ? 10 : 5,
        failure: (mishap) => new ArtifactError("Unavailable", `${INJECTED} ${mishap}`),
        perform: () => {
          if (this.down) throw new ArtifactError("Unavailable", `${INJECTED} outage`);
          if (writes) this.writeRequests++;
          return perform();
        },
      });
    const unused = (): never => {
      throw new Error("no rule of the simulation has pull requests");
    };
    return {
      refs: () =>
        ask("list", false, () => ({
          commits: new Map([...this.branches].sort().map(([name, commit]) => [`refs/heads/${name}`, commit])),
          head: "main",
        })),
      tree: (_remote, commit) => ask(`fetch ${commit.slice(0, 3)}`, false, () => this.#tree(commit)),
      setStatus: (_project, { commit, state }) =>
        ask(`STATUS ${commit.slice(0, 3)} ${state}`, true, () => void this.statuses.set(commit, state)),
      push: async ({ branch, edit }) => {
        for (;;) {
          const parent = await ask("list", false, () => this.branches.get(branch) ?? "");
          const change = await edit(this.#tree(parent));
          if (!change) return undefined;
          const files = Object.fromEntries([...change.files].map(([path, bytes]) => [path, String(bytes)]));
          const commit = await ask(`PUSH ${JSON.stringify(files)}`, true, () => {
            if (this.branches.get(branch) !== parent) return undefined;
            this.#onPush(this.filesOf(branch), files);
            return this.commit(branch, files);
          });
          if (commit) return { commit, pushed: true };
        }
      },
      requests: unused,
      propose: unused,
    };
  }

  #tree(commit: string): Tree {
    const files = new Map(
      Object.entries(this.#commits.get(commit) ?? {}).map(([path, text]) => [path, Buffer.from(text)]),
    );
    return {
      commit,
      file: async (path) => files.get(path),
      links: async () => [],
      writable: async () => true,
      files: async (path) => new Map([...files].filter(([name]) => name.startsWith(path))),
    };
  }
}
