// Inside the engine a cluster goes by its key. Whatever leaves the engine calls it by its present name.
import type { Log, Metrics } from "../../model/telemetry.ts";
import type { Catalogs } from "../catalog/catalogs.ts";

/** Under these, an answer quotes an event or an object, whose own `cluster` is not ours to change. */
const QUOTED = new Set(["attributes", "event", "data", "profile", "objects", "fields", "outputs"]);

/** A copy in which each `cluster` is a name. */
function withNames(value: unknown, catalogs: Catalogs): unknown {
  if (Array.isArray(value)) return value.map((item) => withNames(item, catalogs));
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(
    Object.entries(value).map(([field, inner]) => {
      if (field === "cluster" && typeof inner === "string") return [field, catalogs.clusterName(inner)];
      return [field, QUOTED.has(field) ? inner : withNames(inner, catalogs)];
    }),
  );
}

/** The same operations, with names in their answers. */
export function withClusterNames<Calls extends object>({ catalogs }: { catalogs: Catalogs }, calls: Calls): Calls {
  const named = Object.entries(calls).map(([name, call]: [string, (...given: unknown[]) => Promise<unknown>]) => [
    name,
    async (...given: unknown[]) => withNames(await call(...given), catalogs),
  ]);
  return Object.fromEntries(named) as Calls;
}

export function telemetryWithClusterNames(
  { log, metrics }: { log: Log; metrics: Metrics },
  catalogs: Catalogs,
): { log: Log; metrics: Metrics } {
  const named = <Fields extends object>(fields: Fields): Fields =>
    "cluster" in fields && typeof fields.cluster === "string"
      ? { ...fields, cluster: catalogs.clusterName(fields.cluster) }
      : fields;
  const at =
    (level: keyof Log): Log["info"] =>
    (fields, message) =>
      log[level](named(fields), message);
  return {
    log: { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") },
    metrics: {
      count: (name, labels) => metrics.count(name, named(labels)),
      countForKind: ({ counter, labels }) => metrics.countForKind({ counter, labels: named(labels) }),
      latency: (seconds) => metrics.latency(seconds),
    },
  };
}
