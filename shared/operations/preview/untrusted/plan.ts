// `plan --to` for rules that nobody has reviewed. They run against a copy of the system that holds no secret, so no
// error, branch, count or comparison of theirs can tell of one.
import type { Catalog } from "../../../engine/catalog/catalog.ts";
import { StaleCatalogFault } from "../../../engine/catalog/catalogs.ts";
import { rulesConcerned } from "../../../engine/catalog/dependencies.ts";
import { noteReads } from "../../../engine/catalog/reads.ts";
import { refreshRule } from "../../../engine/catalog/refresh.ts";
import type { Revision } from "../../../engine/catalog/revision.ts";
import type { Context } from "../../../engine/context.ts";
import { mergeInventories, namesOf } from "../../../engine/deliver/inventory.ts";
import { previewDelivery } from "../../../engine/deliver/preview.ts";
import { createKeyring, MIN_KEY_LENGTH } from "../../../engine/store/keyring.ts";
import { KEYS, PARTITIONS } from "../../../engine/store/tables.ts";
import { cachedIn } from "../../../helpers/cache.ts";
import { forEach } from "../../../helpers/concurrency.ts";
import { ArtifactError } from "../../../model/artifact.ts";
import type { CloudEvent } from "../../../model/event.ts";
import { Halt } from "../../../model/halt.ts";
import type { Json } from "../../../model/json.ts";
import { OperationError, type Preview, type PreviewRequest } from "../../../model/operations.ts";
import type { Problem } from "../../../model/problem.ts";
import { provide } from "../../../model/service.ts";
import { PLACEHOLDERS } from "../../../model/services.ts";
import { decideGroups, previewAgainst } from "../plan-against-running.ts";
import { type Sandbox, sandboxOf } from "../sandbox.ts";
import { clustersWithPlaceholders } from "./clusters.ts";
import { ancestries } from "./made-of-secrets.ts";
import { PLACEHOLDER } from "./manifest-text.ts";
import { eventWithPlaceholders, fileWithPlaceholders } from "./placeholders.ts";
import { storeWithPlaceholders } from "./records.ts";

const CODE = "Placeholders";

/** It is always given, since a warning that depended on what was hidden would tell of that. */
const CAVEAT: Problem = {
  severity: "warning",
  code: CODE,
  message:
    "for the role plan, secrets are placeholders, objects that were made from secrets cannot be read, and nothing is fetched from Git, registries or URLs; what depends on those is not shown",
};

/** These warn of the form of a Secret's value, such as a URL, which no placeholder has. */
const OF_SECRET_FORM = ["InvalidSecret", "UnusableSecret"];

export async function previewUntrusted(real: Context, request: PreviewRequest): Promise<Preview> {
  const masked = await systemWithPlaceholders(real);
  const files = request.files.map((file) => fileWithPlaceholders(file, real.settings.limits));
  const failing = new Set<string>();
  const result = await previewAgainst(
    masked.ctx,
    { ...request, files, events: request.events.map(eventWithPlaceholders) },
    (proposed, events, signal) => catchUp({ ...masked, ctx: { ...masked.ctx, signal } }, proposed, events, failing),
  );
  const excused = result.errors.filter(({ rule }) => failing.has(rule));
  const excuses = excused.map(({ rule, message }) => ({
    ...CAVEAT,
    message: `${rule} is not shown in full, since with placeholders it does not work before this change either: ${message}`,
  }));
  const errors = result.errors.filter((error) => !excused.includes(error));
  const warnings = result.warnings.filter(({ code }) => !OF_SECRET_FORM.includes(code));
  return { ...result, errors, warnings: [...warnings, CAVEAT, ...excuses] };
}

async function systemWithPlaceholders(real: Context): Promise<Sandbox> {
  const running = await real.catalogs.current();
  // Under the real key, a rule could have the digest of a guess made, and compare that with a digest on a workload.
  // After a rotation, digests go by the first key, so this keyring inherits none.
  const keyring = {
    ...createKeyring(PLACEHOLDER.padEnd(MIN_KEY_LENGTH)),
    openNote: real.keyring.openNote,
    inherit() {},
  };
  const { connect: _connect, getJson: _getJson, rulesRepository: _repository, artifacts, ...parts } = real;
  const ancestryIn = ancestries(real);
  const sandbox = sandboxOf(
    {
      ...parts,
      keyring,
      store: storeWithPlaceholders(real, running, keyring, ancestryIn),
      connections: clustersWithPlaceholders(real, running, ancestryIn),
      services: [provide(PLACEHOLDERS, generatedPlaceholders())],
      ...(artifacts && {
        artifacts: {
          unpack: (archive) => artifacts.unpack(archive),
          kustomize: (kustomization, signal) => artifacts.kustomize(kustomization, signal),
          download: () => Promise.reject(new ArtifactError("Unavailable", "nothing is fetched for the role plan")),
        },
      }),
    },
    running,
    real.signal,
  );
  await sandbox.ctx.catalogs.current().catch((error: unknown) => {
    if (!(error instanceof StaleCatalogFault)) throw error;
    throw new OperationError("Invalid", `with placeholders for its secrets, ${error.message}`);
  });
  return sandbox;
}

/** A key or a certificate has to be parsed by the next function. So that is a new one, the same on both sides of the diff. */
function generatedPlaceholders(): () => (key: string, make: () => Json) => Json {
  const made = new Map<string, Json>();
  return () => (key, make) => {
    const value = cachedIn(made, Infinity, key, make);
    return typeof value === "string" && !value.startsWith("-----BEGIN") ? "00000000" : value;
  };
}

/**
 * Has the rules in force decide and render again, from placeholders, wherever the plan will compare with them. A rule
 * that no longer works then goes into `failing`.
 */
async function catchUp(
  sandbox: Sandbox,
  proposed: Revision,
  events: CloudEvent[],
  failing: Set<string>,
): Promise<void> {
  const { ctx, overlay } = sandbox;
  const running = await ctx.catalogs.current();
  const rules = new Set([
    ...(await rulesConcerned(ctx, running, proposed)).keys(),
    ...events.flatMap((event) => running.route(event).map(({ rule }) => rule)),
  ]);
  const inForce = [...rules].filter((rule) => running.bindings.has(rule));
  for (const rule of inForce) await refreshRule(ctx, rule, running.number, {});
  await decideGroups(sandbox);
  await forEach(overlay.written(PARTITIONS.tasks), (key) => ctx.tables.tasks.remove(key));
  for (const rule of inForce) {
    for await (const { value } of ctx.tables.instances.list(PARTITIONS.instances(rule)))
      if (value.status === "failed" || value.status === "waiting") failing.add(rule);
    if (!(await takeInventories(ctx, running, rule, proposed.rules.has(rule)))) failing.add(rule);
  }
}

/** Makes each inventory that of a render from placeholders, whose names may be others. False if some render halts. */
async function takeInventories(ctx: Context, running: Catalog, rule: string, stays: boolean): Promise<boolean> {
  let rendersAll = true;
  await forEach(ctx.tables.deliveries.list(PARTITIONS.deliveries(rule)), async ({ value: delivery }) => {
    ctx.signal.throwIfAborted();
    const instance = (await ctx.tables.instances.get(KEYS.instance(rule, delivery.instance)))?.value;
    const question = { revision: running.revisionOf(rule), rule, target: delivery.cluster, instance, delivery };
    const { effect, deleted, orphaned, reader } = await previewDelivery(ctx, question);
    // The refresh has removed the rows that name the real secrets. Without new ones, no edit to a Secret finds this rule.
    await noteReads(ctx, rule, running.number, reader.reads, delivery.cluster);
    if (effect instanceof Halt) rendersAll = false;
    const rendered =
      effect instanceof Halt || !delivery.secret || !delivery.delivered ? [] : namesOf(ctx, effect ?? null);
    // What goes only for want of a secret is no doing of the change. With its rule, though, all of it goes.
    const lost = new Set(stays ? [...deleted, ...orphaned] : []);
    const inventory = mergeInventories(
      delivery.inventory.filter((line) => !lost.has(line)),
      rendered.map((line) => ({ ...line, uid: PLACEHOLDER })),
    );
    await ctx.tables.deliveries.set({ ...delivery, inventory });
  });
  return rendersAll;
}
