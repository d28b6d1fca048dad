// helmCharts, for direct delivery.

import { type ChartField, chartFieldFault, chartFields, FLUX_CHART } from "../../content/chart-fields.ts";
import { releaseOptions } from "../../content/helm-options.ts";
import type { HelmChart } from "../../content/schema.ts";
import { keysOnly, mergedTwins, ownTwin, type Twinned, valuesWithTwins } from "../../content/twins.ts";
import { digestOfFiles, filesAt, pathBelow, shownUrl } from "../../model/artifact.ts";
import type { Cluster } from "../../model/cluster.ts";
import { Halt } from "../../model/halt.ts";
import { isObject, type Json, type JsonObject, type Path } from "../../model/json.ts";
import type { Manifest } from "../../model/manifest.ts";
import { annotationsOf } from "../../model/objects.ts";
import { SourceError } from "../../model/problem.ts";
import { type Release, releaseObject } from "../../model/release.ts";
import { mapScalars, VEIL } from "../../model/twin.ts";
import { formatPath } from "../../schema/check.ts";
import { fragmentDocuments } from "../../template/index.ts";
import { type RenderedText, renderField, renderText, renderValuesFrom } from "./fields.ts";
import type { Patcher } from "./patches.ts";
import { excludedPaths } from "./policy.ts";
import { loginFor, type RenderName } from "./registry-login.ts";
import type { SecondStage } from "./second-stage.ts";
import { fetchSource, missingPath, sourceName } from "./sources.ts";

const CHARTS_ORIGIN = "helmCharts";

const FLUX_KINDS: Record<string, string> = {
  gitrepository: "GitRepository",
  ocirepository: "OCIRepository",
  bucket: "Bucket",
};
/** Long enough for a rollout to share one download, and short enough for a version that was pushed again. */
const CACHE_MS = 60_000;
const CLIENT_CACHE_MS = 3_600_000;

type Texts = Record<ChartField | "repositoryName", string>;
/** `shown` is what tells one chart from another, with no credential in it. */
type Found = { chart: NonNullable<Release["chart"]>; shown: JsonObject };

export async function releaseManifest(
  stage: SecondStage,
  entry: HelmChart,
  index: number,
  cluster: Cluster,
  patcher: Patcher,
): Promise<Manifest> {
  const { trigger } = stage;
  const path: Path = ["helmCharts", index];
  const uninstall = entry.helmChartAction === "Uninstall";
  const texts = await textsOf(stage, cluster, path, uninstall);
  const manifest = (spec: JsonObject, release: Release): Manifest => ({
    object: releaseObject(texts.releaseNamespace, texts.releaseName, spec),
    origin: CHARTS_ORIGIN,
    ownership: { existing: trigger.existing === "Adopt" ? "Adopt" : "Conflict" },
    write: { createNamespace: false, as: trigger.tenant?.user },
    release,
  });
  const how = { ...releaseOptions(entry.options), tier: trigger.spec.tier };
  if (uninstall) return manifest({ action: "Uninstall" }, { ...how, values: {} });

  const { chart, shown } = FLUX_CHART.test(texts.repositoryURL)
    ? await fromFlux(stage, entry, texts, path)
    : await fromRepository(stage, entry, texts, (...below) =>
        renderText(stage, cluster, [...path, "registryCredentialsConfig", ...below]),
      );
  const { object: values, twin } = await valuesOf(stage, cluster, path);
  const { labels, description, postRenderStrategy } = entry.options ?? {};
  const patches = patcher.id();
  const sparesHooks = postRenderStrategy === "nohooks";
  const { exclusions } = trigger.policy;
  const guarded = exclusions.length > 0 && trigger.spec.syncMode === "ContinuousWithDriftDetection";
  const spec = {
    ...shown,
    values,
    ...(labels && { labels }),
    ...(description && { description }),
    ...(patches && { patches: `${patches}${sparesHooks ? ", not on hooks" : ""}` }),
  };
  const made = manifest(spec, {
    ...how,
    chart,
    values,
    postRender: patches
      ? (object) => (sparesHooks && "helm.sh/hook" in annotationsOf(object) ? object : patcher.edit(object))
      : undefined,
    unguarded: guarded ? (object) => excludedPaths(trigger, object) : undefined,
  });
  const { secrecy } = stage.read;
  const secret = secrecy.sawSecret;
  const { repositoryURL, chartName = "", chartVersion = "" } = texts;
  const chosenBySecret = secret && [repositoryURL, chartName, chartVersion].some((text) => secrecy.conceals(text));
  // A hash of the patches could confirm a guess at a secret in them.
  const veiled = {
    ...(chosenBySecret ? (mapScalars(spec, () => VEIL) as JsonObject) : spec),
    patches: VEIL,
    values: twin,
  };
  secrecy.pair(made.object, secret ? { ...made.object, spec: veiled } : made.object);
  return made;
}

async function textsOf(stage: SecondStage, cluster: Cluster, path: Path, uninstall: boolean): Promise<Texts> {
  const render = async (field: keyof Texts): Promise<string> =>
    (await renderText(stage, cluster, [...path, field])).trim();
  const texts = {
    repositoryName: await render("repositoryName"),
    repositoryURL: await render("repositoryURL"),
  } as Texts;
  for (const field of chartFields(uninstall, texts.repositoryURL)) {
    texts[field] ??= await render(field);
    const fault = chartFieldFault(field, texts[field]);
    if (fault) throw invalid(stage, [...path, field], fault);
  }
  return texts;
}

function invalid({ trigger }: SecondStage, below: Path, fault: string): Halt {
  const path = ["spec", ...below];
  return new Halt("Fail", {
    code: "InvalidField",
    message: `${formatPath(path)} ${fault}`,
    location: trigger.document.locate(path),
  });
}

async function fromRepository(stage: SecondStage, entry: HelmChart, texts: Texts, render: RenderName): Promise<Found> {
  const { repositoryName, chartName, chartVersion: version } = texts;
  const url = new URL(texts.repositoryURL);
  const login = await loginFor(stage, url, render, entry.registryCredentialsConfig);
  const repository = `${url.protocol}//${url.host}${url.pathname.replace(/\/+$/, "")}${url.search}`;
  const name = chartName.startsWith(`${repositoryName}/`) ? chartName.slice(repositoryName.length + 1) : chartName;
  const { passCredentialsAll: passCredentials = false, enableClientCache } = entry.options ?? {};
  return {
    chart: {
      repository,
      name,
      version,
      login,
      passCredentials,
      cacheMs: enableClientCache ? CLIENT_CACHE_MS : CACHE_MS,
    },
    shown: { repositoryURL: shownUrl(repository), chartName: name, chartVersion: version },
  };
}

async function fromFlux(stage: SecondStage, entry: HelmChart, { repositoryURL }: Texts, field: Path): Promise<Found> {
  const [, scheme = "", namespace = "", name = "", written = ""] = FLUX_CHART.exec(repositoryURL) ?? [];
  const source = { kind: FLUX_KINDS[scheme.toLowerCase()] ?? "", namespace, name };
  const path = pathBelow(written);
  if (path === undefined) throw invalid(stage, [...field, "repositoryURL"], "leads out of its source");
  const updateDependencies = entry.options?.dependencyUpdate ?? false;
  const all = (stage.read.clusters.offline ? undefined : await fetchSource(stage, source))?.files;
  if (all && filesAt(all, path).length === 0) throw missingPath(sourceName(stage, source), path || ".");
  // A commit that leaves the chart alone upgrades nothing. Its dependencies, though, may be anywhere in the source.
  const files = filesAt(all ?? new Map(), updateDependencies ? "" : path);
  return {
    chart: { path, updateDependencies, files: () => new Map(files) },
    shown: { repositoryURL, ...(all && { digest: digestOfFiles(files) }) },
  };
}

async function valuesOf(stage: SecondStage, cluster: Cluster, path: Path): Promise<Twinned> {
  const { limits } = stage.trigger.templates;
  const mapsIn = ({ fragment, renderTwin, source, inSecret }: RenderedText): Twinned[] => {
    const documents = fragmentDocuments(fragment, limits);
    if (!documents.every(isObject)) throw new SourceError("Runtime", "a chart's values must be a YAML map");
    if (!stage.read.secrecy.sawSecret) return documents.map(ownTwin);
    const veiled = (): Json[] => fragmentDocuments(renderTwin() ?? [], limits);
    const layers = valuesWithTwins(documents, veiled, source);
    return inSecret || stage.profile.steered ? layers.map(keysOnly) : layers;
  };
  const inline = await renderField(stage, cluster, [...path, "values"], mapsIn);
  const others = await renderValuesFrom(stage, cluster, { path, templatesLast: true }, mapsIn);
  return mergedTwins([...inline, ...others.flat()]);
}
