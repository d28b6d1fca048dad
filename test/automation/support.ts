// Factories for Automations, and the engine on directories.
import { existsSync, readFileSync } from "node:fs";
import { parse } from "yaml";
import { steppedEngine } from "../support/engine.ts";
import { directory } from "../support/objects.ts";

/** An expression, with its marker. */
export const x = (source: string) => `\${{ ${source} }}`;

export const configMap = (name: string, data: unknown = {}, namespace = "shop") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace },
  data,
});

/** By default, a ConfigMap for each subject of the events whose source is its name. Events of the type `delete` end that. */
export const automation = (spec: object = {}, name = "shop", metadata: object = {}) => ({
  apiVersion: "fairlead.dev/v1alpha1",
  kind: "Automation",
  metadata: { name, namespace: "default", ...metadata },
  spec: {
    when: { event: { source: name, type: "create" } },
    until: { event: { source: name, type: "delete" } },
    clusters: { matchLabels: { env: "test" } },
    apply: [configMap(x("key"), { value: x("event.data.value") }, name)],
    ...spec,
  },
});

export const until = (more: object, name = "shop") => ({ event: { source: name, type: "delete" }, ...more });

/** The engine with these documents, on the directory `a` unless they have clusters of their own. */
export async function running(documents: { kind: string }[], shared = {}) {
  const engine = steppedEngine(undefined, shared);
  const publish = async (next: { kind: string }[]) => {
    const hasClusters = next.some(({ kind }) => kind === "FairleadCluster");
    const published = await engine.publish(hasClusters ? next : [...next, directory("a")]);
    await engine.drain();
    return published;
  };
  await publish(documents);
  const instance = async (subject: string) => (await engine.api.explain({ subject })).instances[0];
  return {
    ...engine,
    publish,
    instance,
    /** The data of a ConfigMap in the namespace shop. */
    data(name: string, cluster = "a") {
      const file = engine.folder.at("out", cluster, "shop/configmap", `${name}.yaml`);
      return existsSync(file) ? (parse(readFileSync(file, "utf8")).data ?? {}) : undefined;
    },
    /** Each ConfigMap, as `cluster/name`. */
    placed: () =>
      engine.files().flatMap((file) => /^(.+)\/shop\/configmap\/(.+)\.yaml$/.exec(file)?.slice(1).join("/") ?? []),
    result: async ({ id }: { id: string }) => (await engine.api.explain({ event: id })).events[0].result,
    letters: async () => (await engine.api.deadLetters()).map(({ reason }) => reason.message),
    /** An RFC 3339 time, this long from now. */
    time: (ms = 0) => new Date(engine.clock.now + ms).toISOString(),
  };
}
