import { spawnSync } from "node:child_process";
import { accessSync, constants, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { whileLocked } from "./lock.ts";

export interface Toolset<Name extends string> {
  /** The folder in the cache that the packages are installed into. */
  name: string;
  programs: readonly Name[];
  /** The packages that hold the programs. */
  packages: readonly string[];
  /** Whose packages they are; by default conda-forge's. */
  from?: keyof typeof INSTALLERS;
  /** Of Debian's packages, also those that they depend on and the system lacks. */
  withDependencies?: boolean;
  /** Folders to search before PATH. */
  searchFirst?: readonly (string | undefined)[];
  /** Those on PATH will not do, since the tests need more of the packages than the programs. */
  privately?: boolean;
  /** Adds to the installed packages what has to be compiled. */
  build?(environment: string): void;
}

/** Where the tests keep what they have fetched. */
export function cached(name: string): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "fairlead", name);
}

/**
 * The path of each program, installing the packages if one is nowhere to be found.
 * Where that fails too it warns and gives undefined, so that tests can skip; with CI=true it throws.
 */
export function findPrograms<Name extends string>(toolset: Toolset<Name>): Record<Name, string> | undefined {
  const prefix = cached(toolset.name);
  const folders = [
    ...(toolset.searchFirst ?? []),
    ...(toolset.privately ? [] : (process.env.PATH ?? "").split(delimiter)),
    join(prefix, "bin"),
    join(prefix, "usr/sbin"),
    join(prefix, "usr/bin"),
  ];
  const missing = (): Name[] => toolset.programs.filter((program) => !locate(program, folders));

  const trouble = missing().length > 0 ? whileLocked(`${prefix}.lock`, () => install(toolset, prefix)) : "";
  if (missing().length === 0) {
    const found = toolset.programs.map((program) => [program, locate(program, folders)]);
    return Object.fromEntries(found) as Record<Name, string>;
  }
  return unavailable(
    `Cannot find ${missing().join(", ")}: ${trouble || `${prefix} is incomplete, so remove it`}. ` +
      `Put them on PATH, or install ${toolset.from === "debian" ? "apt" : "micromamba"} so that the tests can fetch them.`,
  );
}

/** Says why tests are skipped; with CI=true it throws. */
export function unavailable(message: string): undefined {
  if (process.env.CI === "true") throw new Error(message);
  const rule = "!".repeat(100);
  process.stderr.write(`\n${rule}\nTESTS ARE BEING SKIPPED. ${message}\n${rule}\n\n`);
  return undefined;
}

function locate(program: string, folders: (string | undefined)[]): string | undefined {
  return folders.flatMap((folder) => (folder ? [join(folder, program)] : [])).find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** Runs one step of an installation. It throws with the end of what the program complained of. */
export function run(program: string, args: string[], cwd: string, env: NodeJS.ProcessEnv = process.env): void {
  const { error, status, stderr } = spawnSync(program, args, { cwd, env, encoding: "utf8", maxBuffer: 2 ** 26 });
  if (status !== 0) throw new Error(`${program} failed (${error?.message ?? stderr.trim().slice(-1000)})`);
}

/** Each fills `environment`, and may use `scratch`. */
const INSTALLERS = {
  conda({ packages }: Toolset<string>, environment: string, scratch: string): void {
    const args = ["create", "-y", "-q", "-p", environment, "--override-channels", "-c", "conda-forge", ...packages];
    run("micromamba", args, scratch);
  },
  /** With package lists of its own, it needs no root, changes nothing in the system and starts no service. */
  debian({ packages, withDependencies }: Toolset<string>, environment: string, scratch: string): void {
    const apt = join(scratch, "apt");
    mkdirSync(join(apt, "partial"), { recursive: true });
    const options = ["-qq", "-o", `Dir::State::Lists=${apt}`, "-o", `Dir::Cache=${apt}`];
    run("apt-get", [...options, "update"], apt);
    const fetchAll = ["-o", `Dir::Cache::Archives=${apt}`, "-o", "Debug::NoLocking=1", "install", "--download-only"];
    const command = withDependencies ? [...fetchAll, "--no-install-recommends"] : ["download"];
    run("apt-get", [...options, ...command, ...packages], apt);
    for (const file of readdirSync(apt)) if (file.endsWith(".deb")) run("dpkg", ["-x", file, environment], apt);
    rmSync(apt, { recursive: true });
  },
};

/**
 * Gives what went wrong, or "". A conda environment cannot be moved, so each installer fills a folder of its own and
 * then links `prefix` to it: racing workers never see half an installation, and the first link wins.
 */
function install(toolset: Toolset<string>, prefix: string): string {
  if (existsSync(prefix)) return "";
  const own = mkdtempSync(`${prefix}-`);
  const environment = join(own, "environment");
  try {
    INSTALLERS[toolset.from ?? "conda"](toolset, environment, own);
    toolset.build?.(environment);
    symlinkSync(environment, prefix);
  } catch (cause) {
    rmSync(own, { recursive: true, force: true });
    if ((cause as NodeJS.ErrnoException).code !== "EEXIST") return (cause as Error).message;
  }
  return "";
}
