// The objects of one commit. They stay in memory, so no function needs a disk and no crash leaves a checkout behind.
import { ArtifactError, type Files } from "../../model/artifact.ts";
import type { Change, Push, Tree } from "../../model/git.ts";
import { messageOf } from "../../model/problem.ts";
import {
  commitOf,
  entriesOf,
  FILE_MODE,
  FOLDER_MODE,
  type GitObject,
  idOf,
  isFile,
  isFolder,
  rootOf,
  type TreeEntry,
  treeOf,
} from "./objects.ts";
import { Pack, packOf } from "./pack.ts";

const MAX_BYTES = 100 * 2 ** 20;
const MAX_ENTRIES = 100_000;
const RESERVED = /^(\.{0,2}|\.git)$/i;

/** What a fetched commit shares with those that are made on top of it. Each map is by id. */
interface Objects {
  pack: Pack;
  made: Map<string, GitObject>;
  folders: Map<string, Promise<TreeEntry[]>>;
}

export class Snapshot implements Tree {
  readonly commit: string;
  readonly bytes: number;
  readonly #root: string;
  readonly #objects: Objects;

  private constructor(objects: Objects, commit: string, root: string, bytes: number) {
    this.#objects = objects;
    this.commit = commit;
    this.#root = root;
    this.bytes = bytes;
  }

  static async of(bytes: Buffer, commit: string): Promise<Snapshot> {
    try {
      const pack = await Pack.index(bytes);
      const object = await pack.get(commit);
      if (object?.type !== "commit") throw new Error("its pack lacks it");
      return new Snapshot({ pack, made: new Map(), folders: new Map() }, commit, rootOf(object), bytes.length);
    } catch (error) {
      throw new ArtifactError("Unavailable", `the server sent no readable commit ${commit}: ${messageOf(error)}`);
    }
  }

  async file(path: string): Promise<Buffer | undefined> {
    const entry = await this.#find(path);
    return entry && isFile(entry) ? (await this.#object(entry.id)).content : undefined;
  }

  async writable(path: string): Promise<boolean> {
    const steps = path.split("/");
    for (const [index, step] of steps.entries()) {
      const entry = await this.#find(steps.slice(0, index + 1).join("/"));
      const fits = !entry || (index < steps.length - 1 ? isFolder(entry) : isFile(entry));
      if (!fits || RESERVED.test(step)) return false;
    }
    return true;
  }

  async files(path: string): Promise<Files> {
    const files = new Map<string, Buffer>();
    let bytes = 0;
    await this.#walk(path, async (name, entry) => {
      if (!isFile(entry)) return;
      const { content } = await this.#object(entry.id);
      files.set(name, content);
      bytes += content.length;
      if (bytes > MAX_BYTES) throw tooLarge(path);
    });
    return files;
  }

  async links(path: string): Promise<string[]> {
    const links: string[] = [];
    await this.#walk(path, async (name, entry) => {
      if (!isFile(entry) && !isFolder(entry)) links.push(name);
    });
    return links;
  }

  async holds(files: Change["files"]): Promise<boolean> {
    for (const [path, content] of files) if (!(await this.file(path))?.equals(content)) return false;
    return true;
  }

  /** The next commit, and a pack of what is new in it. Undefined when the files are like that already. */
  async changed(
    { files, message }: Change,
    author: Push["author"],
  ): Promise<{ snapshot: Snapshot; pack: Buffer } | undefined> {
    const written = new Map<string, GitObject>();
    const add = (object: GitObject): string => {
      const id = idOf(object);
      written.set(id, object);
      return id;
    };
    const tree = await this.#write("", this.#root, [...files], add);
    if (tree === this.#root) return undefined;
    const commit = add(commitOf(tree, this.commit, author, message));
    const objects = { ...this.#objects, made: new Map([...this.#objects.made, ...written]) };
    const addedBytes = [...written.values()].reduce((sum, { content }) => sum + content.length, 0);
    return {
      snapshot: new Snapshot(objects, commit, tree, this.bytes + addedBytes),
      pack: packOf([...written.values()]),
    };
  }

  /** Gives the id of the folder `at`, with these files below it. */
  async #write(
    at: string,
    id: string | undefined,
    files: [string, Buffer][],
    add: (object: GitObject) => string,
  ): Promise<string> {
    let entries = id ? await this.#folder(id) : [];
    const put = (step: string, mode: string, id: string): void => {
      const old = entryNamed(entries, step);
      entries = [...entries.filter((entry) => entry !== old), { mode: old?.mode ?? mode, name: Buffer.from(step), id }];
    };
    const below = new Map<string, [string, Buffer][]>();
    for (const [name, content] of files) {
      const [step = "", ...rest] = name.split("/");
      const old = entryNamed(entries, step);
      if (RESERVED.test(step) || step.includes("\0"))
        throw new ArtifactError("Invalid", `${at}${name} is no valid path`);
      if (old && (rest.length > 0 ? !isFolder(old) : !isFile(old)))
        throw new ArtifactError("Invalid", `${at}${step} is no plain ${rest.length > 0 ? "folder" : "file"}`);
      if (rest.length > 0) below.set(step, [...(below.get(step) ?? []), [rest.join("/"), content]]);
      else put(step, FILE_MODE, add({ type: "blob", content }));
    }
    for (const [step, inner] of below)
      put(step, FOLDER_MODE, await this.#write(`${at}${step}/`, entryNamed(entries, step)?.id, inner, add));
    return add(treeOf(entries));
  }

  async #walk(path: string, take: (name: string, entry: TreeEntry) => Promise<void>): Promise<void> {
    // A small pack can name one folder or file a billion times.
    let entriesLeft = MAX_ENTRIES;
    const visit = async (name: string, entry: TreeEntry): Promise<void> => {
      if (entriesLeft-- === 0) throw tooLarge(path);
      await take(name, entry);
      for (const child of isFolder(entry) ? await this.#folder(entry.id) : []) {
        const step = child.name.toString();
        if (!/^\.\.?$|[/\\]/.test(step)) await visit(name ? `${name}/${step}` : step, child);
      }
    };
    const start = await this.#find(path);
    if (start) await visit(path, start);
  }

  async #find(path: string): Promise<TreeEntry | undefined> {
    let entry: TreeEntry | undefined = { mode: FOLDER_MODE, name: Buffer.alloc(0), id: this.#root };
    for (const step of path ? path.split("/") : []) {
      entry = entry && isFolder(entry) ? entryNamed(await this.#folder(entry.id), step) : undefined;
    }
    return entry;
  }

  #folder(id: string): Promise<TreeEntry[]> {
    const { folders } = this.#objects;
    const folder = folders.get(id) ?? this.#object(id).then(entriesOf);
    folders.set(id, folder);
    return folder;
  }

  async #object(id: string): Promise<GitObject> {
    const object = this.#objects.made.get(id) ?? (await this.#objects.pack.get(id));
    if (!object)
      throw new ArtifactError("Unavailable", `the commit cannot be read: the server left out its object ${id}`);
    return object;
  }
}

function tooLarge(path: string): ArtifactError {
  return new ArtifactError("Invalid", `${path || "the commit"} holds more than 100 MiB or 100,000 files`);
}

function entryNamed(entries: TreeEntry[], step: string): TreeEntry | undefined {
  const name = Buffer.from(step);
  return entries.find((entry) => entry.name.equals(name));
}
