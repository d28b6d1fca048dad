import type { Artifacts, Program } from "../model/artifact.ts";
import type { Clock } from "../model/clock.ts";
import type { Credentials } from "../model/cluster.ts";
import type { JsonGetter } from "../model/conditions.ts";
import type { Connection, Marks } from "../model/connection.ts";
import type { Deadline } from "../model/deadline.ts";
import type { Destination } from "../model/destination.ts";
import type { Keyring } from "../model/keyring.ts";
import type { Queue } from "../model/queue.ts";
import type { RuleKind } from "../model/rule-kind.ts";
import type { RulesRepository } from "../model/rules-repository.ts";
import type { Provider } from "../model/service.ts";
import type { Store } from "../model/store.ts";
import type { Log, Metrics } from "../model/telemetry.ts";
import type { OfflineClusters } from "./reader/offline-clusters.ts";
import type { Settings } from "./settings.ts";

/** What an entry point hands the engine. */
export interface Parts {
  settings: Settings;
  kinds: RuleKind[];
  store: Store;
  queues: { events: Queue; deliveries: Queue };
  keyring: Keyring;
  /** Without `connect` the engine is offline, and asks no cluster anything. */
  connect?: (credentials: Credentials) => Connection;
  /** The destinations outside the clusters. */
  destinations: Destination[];
  /** What rules may ask outside the clusters. */
  services: Provider[];
  artifacts?: Artifacts;
  /** Given where the process that publishes the files also delivers, so that it refuses what it could not deliver. */
  hasProgram?: (program: Program) => boolean;
  getJson?: JsonGetter;
  rulesRepository?: RulesRepository | undefined;
  /** Offline, the objects that stand for each cluster's. */
  offlineClusters?: OfflineClusters;
  marks: Marks;
  log: Log;
  metrics: Metrics;
  clock: Clock;
  /** Short for `clock.now`. */
  now(): number;
  /** Stops the work in progress. What it cuts short is not recorded as a failure; the message comes again. */
  signal: AbortSignal;
  deadline?: Deadline;
}
