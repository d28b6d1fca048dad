import { createArtifacts } from "../adapters/artifacts/index.ts";
import { MemoryStore } from "../adapters/memory/store.ts";
import { MARKS } from "../destinations/objects/index.ts";
import type { Revision } from "../engine/catalog/revision.ts";
import { createContext } from "../engine/create-context.ts";
import { DEFAULT_SETTINGS } from "../engine/settings.ts";
import { createKeyring, generateKey } from "../engine/store/keyring.ts";
import { plainClock } from "../model/clock.ts";
import type { Destination } from "../model/destination.ts";
import type { CloudEvent } from "../model/event.ts";
import type { Hidden } from "../model/hidden.ts";
import type { Limits } from "../model/limits.ts";
import type { Queue } from "../model/queue.ts";
import { forPlans, provide } from "../model/service.ts";
import { PINNED } from "../model/services.ts";
import { NO_LOG, NO_METRICS } from "../model/telemetry.ts";
import { type Plan, planEvents } from "../operations/plan.ts";
import { PlanClock } from "../operations/plan-clock.ts";
import { createRemotes } from "./destinations.ts";
import { KINDS } from "./kinds.ts";

/** A plan reads the instances itself, so nobody needs the reconcile requests. */
const NOWHERE: Queue = { send: async () => {}, receive: async () => [], depth: async () => 0 };

export interface OfflineOptions {
  limits: Limits;
  reveal: boolean;
  /** The plan reads the Git repositories and registries that rules name. */
  remotes?: boolean;
  /** The time whose state is wanted. */
  at?: number | undefined;
  /** By name, what stands in for generated values. */
  pinned?: Record<string, string> | undefined;
  onHidden?: (hidden: Hidden) => void;
}

/** Asks no cluster. */
export function planOffline(revision: Revision, events: CloudEvent[], options: OfflineOptions): Promise<Plan> {
  const remotes = createRemotes();
  const clock = new PlanClock(revision, options.at);
  const pinned = provide(PINNED, () => options.pinned ?? {});
  const ctx = createContext({
    settings: { ...DEFAULT_SETTINGS, limits: options.limits },
    kinds: KINDS,
    store: new MemoryStore(clock.now),
    queues: { events: NOWHERE, deliveries: NOWHERE },
    keyring: createKeyring(generateKey()),
    artifacts: createArtifacts(DEFAULT_SETTINGS),
    services: [pinned, ...(options.remotes ? forPlans(remotes.services) : [])],
    destinations: options.remotes ? remotes.destinations : remotes.destinations.map(withoutPreview),
    marks: MARKS,
    log: NO_LOG,
    metrics: NO_METRICS,
    clock: plainClock(clock.now),
    signal: new AbortController().signal,
  });
  return planEvents(ctx, revision, events, { ...options, clock });
}

function withoutPreview({ preview: _asksTheTarget, ...destination }: Destination): Destination {
  return destination;
}
