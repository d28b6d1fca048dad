import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { build, type Plugin, transform } from "esbuild";
import { REQUIRE_BANNER } from "../../../scripts/bundle-options.mjs";
import { cachedFolder, fingerprint } from "../../../scripts/package/cache.ts";
import { fairlead } from "../../support/fairlead.ts";
import { ROOT } from "../../support/folders.ts";
import type { Loose } from "../../testbed/client.ts";

export const FUNCTIONS = ["ingest", "watch", "evaluate", "deliver", "sweep", "api", "hooks"] as const;
export type FunctionName = (typeof FUNCTIONS)[number];

export interface Package {
  folder: string;
  templateFile: string;
  template: Loose;
}

const SCRIPT = join(ROOT, "scripts/package.ts");
const TSX = createRequire(import.meta.url).resolve("tsx/cli");
const OFFLINE = {
  AWS_ACCESS_KEY_ID: "testing",
  AWS_SECRET_ACCESS_KEY: "testing",
  AWS_EC2_METADATA_DISABLED: "true",
  // Nothing listens here, so packaging would fail if it asked AWS anything.
  AWS_ENDPOINT_URL: "http://127.0.0.1:1",
  SLS_TELEMETRY_DISABLED: "1",
};

/** `scripts/package.ts` as one file, which starts in a fraction of the time that tsx takes for all of its modules. */
async function bundledScript(): Promise<string> {
  const key = fingerprint(ROOT, ["cli", "shared", "scripts", "test/serverless/support/package.ts"]);
  const folder = await cachedFolder(join(ROOT, "node_modules/.cache/fairlead-tests"), key, (folder) =>
    build({
      entryPoints: [SCRIPT],
      outfile: join(folder, "package.mjs"),
      bundle: true,
      packages: "external",
      platform: "node",
      format: "esm",
      banner: REQUIRE_BANNER,
      plugins: [IN_PLACE],
    }),
  );
  return join(folder, "package.mjs");
}

/** Each module goes on finding files from where its source lies. */
const IN_PLACE: Plugin = {
  name: "in place",
  setup: (bundler) =>
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const define = {
        "import.meta.dirname": JSON.stringify(dirname(path)),
        "import.meta.url": JSON.stringify(pathToFileURL(path)),
      };
      return { contents: (await transform(readFileSync(path), { loader: "ts", define })).code };
    }),
};

/** What `npm run package` runs. With `fromSource` it goes through tsx, as that does. */
export async function runPackage(args: string[], env: Record<string, string> = {}, { fromSource = false } = {}) {
  const program = [process.execPath, ...(fromSource ? [TSX, SCRIPT] : [await bundledScript()])];
  return fairlead(args, { program, cwd: ROOT, env: { ...OFFLINE, ...env } });
}

export async function buildPackage(
  folder: string,
  args: string[],
  env?: Record<string, string>,
  options?: { fromSource: boolean },
): Promise<Package> {
  const { status, stderr } = await runPackage([...args, "--out", folder], env, options);
  if (status !== 0) throw new Error(stderr);
  const templateFile = join(folder, "cloudformation-template-update-stack.json");
  return { folder, templateFile, template: JSON.parse(readFileSync(templateFile, "utf8")) };
}

export function resourcesOf(template: Loose, type: string): [id: string, properties: Loose][] {
  return Object.entries<Loose>(template.Resources).flatMap(([id, { Type, Properties }]) =>
    Type === type ? [[id, Properties] as [string, Loose]] : [],
  );
}

export function logicalIdOf(name: FunctionName): string {
  return `${name[0]?.toUpperCase()}${name.slice(1)}LambdaFunction`;
}

export function functionOf(template: Loose, name: FunctionName): Loose {
  return template.Resources[logicalIdOf(name)].Properties;
}
