// The engine's side of `model/services.ts`.

import { ArtifactError } from "../../model/artifact.ts";
import { objectAt } from "../../model/json.ts";
import type { Service } from "../../model/service.ts";
import {
  ALLOWANCES,
  ARTIFACTS,
  CLOCK,
  CREDENTIALS,
  DELIVERED,
  INSTANCES,
  POSSIBLE_HEIR,
  SCRIPTS,
  SEATS,
} from "../../model/services.ts";
import { possibleHeirOf } from "../clusters/heirs.ts";
import { dependentOf } from "../deliver/links.ts";
import { openInstances } from "./instances.ts";
import { occupancyOf } from "./occupancy.ts";
import type { Recording } from "./recording.ts";

function entry<Api>(service: Service<Api>, open: (recording: Recording) => Api): [Service<unknown>, typeof open] {
  return [service, open];
}

const ENGINE_SERVICES = new Map<Service<unknown>, (recording: Recording) => unknown>([
  entry(ALLOWANCES, ({ ctx }) => ctx.settings),

  entry(CLOCK, ({ ctx }) => ctx.clock),

  entry(CREDENTIALS, (recording) => ({
    get: (ref, as) => recording.findReadable(ref, as),
    exists: async (ref) => (await recording.find(ref)) !== undefined,
    list: (cluster, query) => recording.list(cluster, query),
  })),

  entry(SCRIPTS, ({ options: { guard, rule, revision } }) => ({
    guard,
    timed: (run) => guard({ key: rule, revision: revision.id }, run),
  })),

  entry(ARTIFACTS, (recording) => {
    const { artifacts, signal, settings } = recording.ctx;
    if (!artifacts) throw new ArtifactError("Unavailable", "nothing can be fetched or built here");
    return {
      download(download) {
        if ("intervalMs" in download) recording.refreshWithin(download.intervalMs);
        return artifacts.download(download, signal).catch((error: unknown) => {
          // A rule may go on without the download.
          recording.refreshWithin(settings.retryMaxMs);
          throw error;
        });
      },
      unpack: (archive) => artifacts.unpack(archive),
      kustomize: (kustomization) => artifacts.kustomize(kustomization, signal),
    };
  }),

  entry(DELIVERED, ({ ctx }) => ({
    ownersOf: (object) =>
      ctx.marks
        .wholeOwnersOf(objectAt(object, "metadata"))
        .filter(({ installation }) => installation === ctx.settings.installation)
        .map(({ rule }) => rule),
    isNeeded: async (name, cluster) => (await dependentOf(ctx, { name, cluster })) !== undefined,
  })),

  entry(INSTANCES, openInstances),

  entry(SEATS, (recording) => (clusters) => occupancyOf(recording, clusters)),

  entry(
    POSSIBLE_HEIR,
    ({ ctx, options: { revision } }) =>
      async (cluster) =>
        revision.clusters.has(cluster) ? undefined : possibleHeirOf(ctx, revision, cluster),
  ),
]);

/** A remote service that this process was not given is undefined, as its type says. */
export function openService<Api>(recording: Recording, service: Service<Api>): Api {
  const { services, signal } = recording.ctx;
  const own = ENGINE_SERVICES.get(service);
  return (own ? own(recording) : services.find((each) => each.service === service)?.open(signal)) as Api;
}
