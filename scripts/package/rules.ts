import { dirname, relative, sep } from "node:path";
import type { KnownCluster } from "../../shared/engine/catalog/clusters.ts";
import { problemCollector, type Revision } from "../../shared/engine/catalog/revision.ts";
import type { Settings } from "../../shared/engine/settings.ts";
import { type Access, clusterNameOf } from "../../shared/model/cluster.ts";
import type { Document, Report, SourceFile } from "../../shared/model/document.ts";
import { textAt } from "../../shared/model/json.ts";
import { groupOf, isSecret } from "../../shared/model/objects.ts";
import { errorsOf, type Problem } from "../../shared/model/problem.ts";
import { compileFiles } from "../../shared/system/files.ts";
import { CatalogError } from "../../shared/system/library.ts";
import { LAYER_PROGRAMS, type LayerProgram } from "./layer.ts";
import type { Named } from "./policies.ts";
import { checkVaultLogins, namedSecrets } from "./stored-secrets.ts";
import { expectedWatches } from "./watch-runs.ts";

export interface Rules extends Named {
  files: SourceFile[];
  clusters: KnownCluster[];
  /** About how many it will need. */
  watches: number;
  warnings: Problem[];
}

const UNUSABLE: Partial<Record<Access["type"], { field: string[]; cause: string }>> = {
  directory: { field: ["spec", "directory"], cause: "a function has no lasting disk" },
  kubeconfigFile: { field: ["spec", "kubeconfig", "path"], cause: "the file is not packaged" },
  inCluster: { field: ["spec", "inCluster"], cause: "a function does not run in a Pod" },
};

/** Reads and validates the rules. It throws a CatalogError for any that would not work on Lambda. */
export async function readRules(paths: string[], settings: Settings, provided: LayerProgram[]): Promise<Rules> {
  const revision = await compileFiles(paths, settings.limits, [], settings.delivery);
  const problems = [...revision.problems, ...programProblems(revision, provided), ...lambdaProblems(revision)];
  if (errorsOf(problems).length > 0) throw new CatalogError(problems);
  const { files } = revision.source;
  if (files.length === 0) throw new Error(`there is no YAML file in ${paths.join(" or ")}`);
  return {
    files: withShortPaths(files),
    clusters: [...revision.clusters.values()],
    secrets: namedSecrets(revision),
    queueUrls: [...revision.documents.values()]
      .filter(({ ref }) => ref.kind === "Notification" && groupOf(ref.apiVersion) === "fairlead.dev")
      .flatMap(({ object }) => textAt(object, "spec", "to", "sqs", "queueUrl") || []),
    watches: expectedWatches(revision),
    warnings: problems,
  };
}

function programProblems({ rules, management, documents, source }: Revision, provided: LayerProgram[]): Problem[] {
  const { problems, report } = problemCollector();
  const lacking = LAYER_PROGRAMS.filter((name) => !provided.includes(name));
  for (const { name, location } of [...rules.values()].flatMap(({ describe }) => describe?.programs ?? [])) {
    if (name === "ssh") {
      const message = "an SSH remote cannot work on Lambda, which has no ssh program: use an HTTPS URL";
      report.error("Unsupported", location, message);
    } else if (lacking.includes(name)) {
      const fix = `package with --${name} PATH, or with --layer ARN if a layer of yours holds it`;
      report.error("MissingProgram", location, `this needs the program ${name}, which Lambda lacks: ${fix}`);
    }
  }
  if (!management?.catalog || source.delivery === "sveltos" || lacking.length === 0) return problems;
  const fix = `package with ${lacking.map((name) => `--${name} PATH`).join(" ")}`;
  const message = `rules in ${management.key} cannot be checked here, and one that needs ${lacking.join(" or ")} will wait until you ${fix}`;
  for (const document of documents.values()) {
    if (clusterKeyOf(document) === management.key)
      report.warn("MissingProgram", document.locateKey(["spec", "catalog"]), message);
  }
  return problems;
}

function clusterKeyOf({ ref: { kind, namespace, name } }: Document): string {
  return kind === "FairleadCluster" ? `${namespace || "default"}/${name}` : "";
}

function lambdaProblems(revision: Revision): Problem[] {
  const { documents, clusters } = revision;
  const { problems, report } = problemCollector();
  checkVaultLogins(revision, report);
  warnOfAgents(revision, report);
  for (const document of documents.values()) {
    if (isSecret(document.ref)) {
      const message = `the Secret ${document.ref.name} goes into the package as it is, for anyone who may read sweep's code`;
      report.warn("PackagedSecret", document.locate(["metadata", "name"]), message);
    }
    const cluster = clusters.get(clusterKeyOf(document));
    const unusable = cluster && UNUSABLE[cluster.access.type];
    if (!unusable) continue;
    const fault = `${unusable.field.join(".")} of ${cluster.key} cannot work on Lambda, since ${unusable.cause}`;
    report.error(
      "Unsupported",
      document.locateKey(unusable.field),
      `${fault}: use spec.eks or spec.kubeconfig.secretsManager`,
    );
  }
  return problems;
}

/** Once, since a fleet has many. Packaging cannot see whether that process exists. */
function warnOfAgents({ documents, clusters }: Revision, report: Report): void {
  const names = new Set(
    [...clusters.values()].flatMap(({ access }) => (access.type === "agent" ? access.cluster : [])),
  );
  const first = [...documents.values()].find(
    ({ ref }) => ["FairleadCluster", "SveltosCluster"].includes(ref.kind) && names.has(clusterNameOf(ref)),
  );
  if (!first) return;
  const who = clusterNameOf(first.ref) + (names.size > 1 ? ` and ${names.size - 1} more` : "");
  const message = `a function cannot hold an agent's connection, so ${who} will be unreachable unless a "fairlead run" beside the stack serves the agents`;
  report.warn(
    "NeedsHub",
    first.locateKey(["spec", first.ref.kind === "SveltosCluster" ? "pullMode" : "agent"]),
    message,
  );
}

/** Paths are part of a revision, which should not depend on where it was packaged. */
function withShortPaths(files: SourceFile[]): SourceFile[] {
  let base = dirname(files[0]?.path ?? "");
  while (base !== dirname(base) && !files.every(({ path }) => path.startsWith(base + sep))) base = dirname(base);
  return files.map(({ path, text }) => ({ path: relative(base, path), text }));
}
