// A `helm` step as a manifest.

import { chartFieldFault } from "../../content/chart-fields.ts";
import { fromDockerConfig } from "../../content/docker-config.ts";
import { releaseOptions } from "../../content/helm-options.ts";
import { type Login, shownUrl } from "../../model/artifact.ts";
import { trimmedEntry } from "../../model/document.ts";
import { Halt } from "../../model/halt.ts";
import { isObject, type JsonObject, objectAt, textAt } from "../../model/json.ts";
import { DEFAULT_TIER } from "../../model/manifest.ts";
import { objectKey, refOf } from "../../model/objects.ts";
import type { Reader } from "../../model/reader.ts";
import { type Release, releaseObject } from "../../model/release.ts";
import { CREDENTIALS } from "../../model/services.ts";
import type { Automation } from "./automation.ts";

const CACHE_MS = 60_000;

/** The rule for each of a step's strings. */
export const CHART_FIELDS = {
  repository: "repositoryURL",
  chart: "chartName",
  version: "chartVersion",
  name: "releaseName",
  namespace: "releaseNamespace",
} as const;

/** What stands for the release in inventories and in output, from the step with its expressions filled in. */
export function releaseObjectOf(step: JsonObject): JsonObject {
  const text = (field: keyof typeof CHART_FIELDS): string => String(step[field] ?? "");
  const name = text("name") || text("chart").replace(/.*\//, "");
  return releaseObject(text("namespace") || "default", name, {
    repositoryURL: shownUrl(text("repository").replace(/\/+$/, "")),
    chartName: text("chart"),
    chartVersion: text("version"),
    values: step.values ?? {},
  });
}

/** The field that is wrong, and how. */
export function faultOfChart(step: JsonObject): [field: string, fault: string] | undefined {
  const { name, namespace } = refOf(releaseObjectOf(step));
  const texts = { name, namespace, version: String(step.version ?? "") };
  for (const [field, text] of Object.entries(texts)) {
    const fault = chartFieldFault(CHART_FIELDS[field as keyof typeof texts], text);
    if (fault) return [field, `it ${fault}`];
  }
  return isObject(step.values ?? {}) ? undefined : ["values", "it must be a map"];
}

export async function releaseOf(automation: Automation, step: JsonObject, read: Reader): Promise<Release> {
  const repository = textAt(step, "repository").replace(/\/+$/, "");
  const secret = textAt(step, "secretRef", "name");
  const login =
    secret && !read.clusters.offline ? await loginFrom(automation, secret, new URL(repository).host, read) : {};
  const [name, version] = [textAt(step, "chart"), String(step.version ?? "")];
  return {
    ...releaseOptions(),
    tier: DEFAULT_TIER,
    chart: { repository, name, version, login, passCredentials: false, cacheMs: CACHE_MS },
    values: objectAt(step, "values"),
  };
}

async function loginFrom({ namespace, tenant }: Automation, name: string, host: string, read: Reader): Promise<Login> {
  const ref = { apiVersion: "v1", kind: "Secret", namespace, name };
  const secret = await read.use(CREDENTIALS).get(ref, tenant);
  if (!secret) throw new Halt("Wait", { code: "MissingSecret", message: `waiting for ${objectKey(ref)} to exist` });
  const [username, password, ca] = ["username", "password", "ca.crt"].map((key) => trimmedEntry(secret, key));
  const login =
    password === undefined
      ? fromDockerConfig(trimmedEntry(secret, ".dockerconfigjson") ?? "", host)
      : { username, password };
  if (login || ca) return { ...login, ca };
  const message = `${objectKey(ref)} must hold a username and a password, a Docker configuration for ${host}, or ca.crt`;
  throw new Halt("Fail", { code: "InvalidField", message });
}
