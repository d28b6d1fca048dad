import { copyFileSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { basename, join } from "node:path";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { cachedFolder, fingerprint } from "./cache.ts";
import { ROOT } from "./root.ts";

export const FUNCTIONS = ["ingest", "watch", "evaluate", "deliver", "sweep", "api", "hooks"] as const;
export type FunctionName = (typeof FUNCTIONS)[number];

const LUA_BINARY = "wasmoon-lua5.1/dist/liblua5.1.wasm";

const COMMON: BuildOptions = {
  absWorkingDir: ROOT,
  bundle: true,
  minify: true,
  platform: "node",
  target: "node20",
  // The AWS SDK's ES modules can be shaken, and its CommonJS cannot.
  mainFields: ["module", "main"],
  logLevel: "error",
};

/** All that a bundle is made from. npm rewrites its own lock file whenever it changes what is installed. */
const SOURCES = [
  "functions",
  "shared",
  "dist/console/page.js",
  "scripts/package",
  "package.json",
  "tsconfig.json",
  "node_modules/.package-lock.json",
];

/** A folder with every function's bundle, made anew only when a source has changed. */
export function bundledFunctions(): Promise<string> {
  return cachedFolder(join(ROOT, "node_modules/.cache/fairlead"), fingerprint(ROOT, SOURCES), (folder) =>
    Promise.all(FUNCTIONS.map((name) => bundleFunction(name, join(folder, name)))),
  );
}

/**
 * Writes `index.mjs` into the folder, and beside it whatever it loads only on demand. No folder may have a handler's
 * name: AWS's runtime client tries the path without an extension first, and fails on what it finds there.
 */
async function bundleFunction(name: FunctionName, outdir: string): Promise<void> {
  const onDemand = new Map<string, string>();
  const { metafile } = await build({
    ...COMMON,
    entryPoints: { index: `functions/${name}.ts` },
    outdir,
    outExtension: { ".js": ".mjs" },
    format: "esm",
    splitting: true,
    alias: { "@aws-sdk/credential-provider-node": "./scripts/package/lambda-credentials.ts" },
    metafile: true,
    // CommonJS packages need a `require`.
    banner: {
      js: `import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);`,
    },
    plugins: [requireBuiltins, keepApart(onDemand)],
  });
  const unlisted = Object.keys(metafile.inputs).find(
    (input) => !/^builtin:|node_modules\//.test(input) && !SOURCES.some((source) => input.startsWith(source)),
  );
  if (unlisted) throw new Error(`${unlisted} is bundled, so SOURCES in scripts/package/bundle.ts must cover it`);
  const entryPoints = Object.fromEntries(onDemand);
  if (onDemand.size > 0)
    await build({ ...COMMON, entryPoints, outdir, outExtension: { ".js": ".cjs" }, format: "cjs" });
  if ("shared/script/lua/wasm.ts" in metafile.inputs) {
    copyFileSync(createRequire(import.meta.url).resolve(LUA_BINARY), join(outdir, basename(LUA_BINARY)));
  }
}

/**
 * To import one of Node's own modules is to read all its exports, which loads what Node would have left until it was
 * used: for `node:http`, the whole of undici. `require` does not.
 */
const requireBuiltins: Plugin = {
  name: "require-builtins",
  setup(bundler) {
    bundler.onResolve({ filter: /^[^.]/ }, ({ path, kind }) =>
      isBuiltin(path) && kind !== "require-call" ? { path, namespace: "builtin", sideEffects: false } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = require("${path}");`,
    }));
  },
};

/** Few catalogs need what `template/lazy.ts` requires, and esbuild splits only at `import()`. */
function keepApart(onDemand: Map<string, string>): Plugin {
  return {
    name: "keep-apart",
    setup(bundler) {
      bundler.onResolve({ filter: /^[^.]/ }, ({ path, kind, importer }) => {
        if (kind !== "require-call" || !importer.endsWith("template/lazy.ts")) return undefined;
        const file = path.replace(/\W+/g, "-");
        onDemand.set(file, path);
        return { path: `./${file}.cjs`, external: true };
      });
    },
  };
}
