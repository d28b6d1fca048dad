// A real API server as a management cluster.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFailed, onTestFinished, vi } from "vitest";
import { parseAllDocuments } from "yaml";
import type { Loose } from "../testbed/client.ts";
import type { TestCluster } from "../testbed/clusters.ts";
import { startFairlead } from "./fairlead.ts";
import { testFolder } from "./scenario.ts";

export const SVELTOS = "lib.projectsveltos.io/v1beta1";

/** The objects in a YAML file, or in all of a folder's. */
export function objectsIn(path: string) {
  const files = path.endsWith(".yaml") ? [path] : readdirSync(path).map((name) => join(path, name));
  return files
    .filter((file) => file.endsWith(".yaml"))
    .flatMap((file) => parseAllDocuments(readFileSync(file, "utf8")).map((document) => document.toJS()))
    .filter(Boolean);
}

/** A definition that keeps every field. */
export const looseDefinition = (apiVersion: string, kind: string, scope = "Namespaced") => {
  const [group, name] = apiVersion.split("/");
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { plural, kind },
      versions: [{ name, served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
};

export async function installDefinitions(cluster: TestCluster, definitions: Loose[]) {
  for (const definition of definitions) await cluster.apply(definition);
  for (const { spec } of definitions) {
    const served = async () => (await cluster.request("GET", `/apis/${spec.group}/${spec.versions.at(-1).name}`)).body;
    await vi.waitUntil(
      async () => (await served()).resources?.some(({ kind }: Loose) => kind === spec.names.kind),
      30_000,
    );
  }
}

export const kubeconfigSecret = (name: string, path: string, namespace = "default", key = "value") => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, namespace },
  stringData: { [key]: readFileSync(path, "utf8") },
});

/** A SveltosCluster and its Secret. */
export const registration = (name: string, kubeconfig: string, labels: object = { env: "test" }, spec: object = {}) => [
  kubeconfigSecret(`${name}-sveltos-kubeconfig`, kubeconfig),
  { apiVersion: SVELTOS, kind: "SveltosCluster", metadata: { name, namespace: "default", labels }, spec },
];

export const addressOf = ({ apiVersion, kind, metadata }: Loose): [string, string, string, string] => [
  apiVersion,
  kind,
  metadata.namespace ?? "",
  metadata.name,
];

/** `fairlead run` on a management cluster that holds these objects, all for the length of one test. */
export async function managed(
  hub: TestCluster,
  objects: object[],
  flags: string[] = [],
  kubeconfig = hub.kubeconfig,
  program?: string[],
) {
  const folder = testFolder();
  const made: Loose[] = [];
  const apply = async (...more: object[]) => {
    for (const object of more) made.push(await hub.apply(JSON.parse(JSON.stringify(object))));
  };
  onTestFinished(async () => {
    for (const object of made) if (object.kind !== "Namespace") await hub.delete(...addressOf(object));
  });
  await apply(...objects);
  const start = () =>
    startFairlead(["--management-kubeconfig", kubeconfig, "--state", folder.at("state"), ...flags], { program });
  const run = {
    ...(await start()),
    folder,
    apply,
    /** Starts it again on the same state, after `stop`. */
    start: async () => Object.assign(run, await start()),
    /** Waits until both queues are empty. */
    quiet: () => expect.poll(async () => (await run.api.status()).queued).toEqual({ events: 0, deliveries: 0 }),
    /** The Ready condition of an object. */
    ready: async (object: object) =>
      (await hub.get(...addressOf(object)))?.status?.conditions?.find(({ type }: Loose) => type === "Ready"),
    /** The Kubernetes Events about an object, oldest first. */
    async events(object: object) {
      const { uid } = (await hub.get(...addressOf(object))).metadata;
      return (await hub.list("v1", "Event"))
        .filter(({ involvedObject }) => involvedObject.uid === uid)
        .sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
    },
  };
  onTestFailed(() => console.error(run.log().slice(-8000)));
  onTestFinished(() => run.stop("SIGKILL").then(() => {}));
  return run;
}
