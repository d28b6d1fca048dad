import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, join, resolve, sep } from "node:path";
import type { SourceFile } from "../../model/document.ts";
import { OWNER_ANNOTATION } from "../../model/marks.ts";
import { messageOf, type Problem } from "../../model/problem.ts";

const MAX_FILE_BYTES = 32 * 1024 * 1024;
const DELIVERED = new RegExp(`^    ${OWNER_ANNOTATION}: `, "m");

/** Throws an error that names the cause. */
export async function readText(path: string): Promise<string> {
  if ((await stat(path)).size > MAX_FILE_BYTES)
    throw new Error(`it is larger than the limit of ${MAX_FILE_BYTES} bytes`);
  return decodeText(await readFile(path));
}

export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
}

/** Hidden entries are left out, which covers the `..data` links of a mounted ConfigMap. */
export function isYamlFile(name: string, withTests: boolean): boolean {
  return /^[^.].*\.ya?ml$/i.test(name) && (withTests || !/\.test\.ya?ml$/i.test(name));
}

/** Whether a folder of this name is left out. */
export function isPassedOver(name: string): boolean {
  return /^(\.|node_modules$)/.test(name);
}

/** Whether fairlead wrote this text into a cluster's folder. */
export function isDelivered(text: string): boolean {
  return DELIVERED.test(text) && !/^ {2}uid: /m.test(text);
}

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder + sep);
}

/**
 * Reads each path: a file as it is, a folder for the YAML files below it. `outputsOf` names the folders that a file
 * delivers to. Those are not read, since what events have rendered must never become rules.
 * Files named `*.test.yaml` are read only `withTests`.
 */
export async function readRuleFiles(
  paths: string[],
  outputsOf: (file: SourceFile) => string[],
  withTests = false,
): Promise<{ files: SourceFile[]; outputs: string[]; problems: Problem[] }> {
  const files: SourceFile[] = [];
  const outputs: string[] = [];
  const problems: Problem[] = [];
  const visited = new Set<string>();
  const named = paths.map((path) => resolve(path));
  const isOutput = (path: string): boolean =>
    !named.includes(path) &&
    outputs.some((folder) => isWithin(path, folder) && !named.some((root) => isWithin(root, folder)));

  // Breadth first, so that a cluster's file is read before the folder that it delivers to.
  const queue = [...named];
  for (const path of queue) {
    if (isOutput(path)) continue;
    try {
      const real = await realpath(path);
      if (visited.has(real)) continue;
      if ((await stat(real)).isDirectory()) {
        visited.add(real);
        const entries = (await readdir(path, { withFileTypes: true })).sort((a, b) => (a.name < b.name ? -1 : 1));
        const wanted = entries.filter((entry) =>
          entry.isFile() ? isYamlFile(entry.name, withTests) : !isPassedOver(entry.name),
        );
        queue.push(...wanted.map(({ name }) => join(path, name)));
      } else if (named.includes(path) || isYamlFile(basename(path), withTests)) {
        visited.add(real);
        const file = { path, text: await readText(path) };
        // The folder of a cluster that has left the files still holds what was delivered there.
        if (!named.includes(path) && isDelivered(file.text)) continue;
        files.push(file);
        outputs.push(...outputsOf(file));
      }
    } catch (error) {
      const cause =
        (error as { code?: string }).code === "ENOENT" ? "there is no such file or folder" : messageOf(error);
      problems.push({ severity: "error", code: "Unreadable", message: `cannot read ${path}: ${cause}` });
    }
  }
  return { files: files.filter(({ path }) => !isOutput(path)), outputs, problems };
}
