// The store as an untrusted plan sees it.
import type { Catalog } from "../../../engine/catalog/catalog.ts";
import { OUTDATED } from "../../../engine/catalog/reads.ts";
import type { Context } from "../../../engine/context.ts";
import { Codec } from "../../../engine/store/codec.ts";
import type { CatalogSource, Delivery, Input, Instance, MemoValues } from "../../../engine/store/records.ts";
import { Table } from "../../../engine/store/table.ts";
import { KEYS, PARTITIONS, tableOf } from "../../../engine/store/tables.ts";
import { hashOf } from "../../../model/hash.ts";
import { textWithoutHidden } from "../../../model/hidden.ts";
import { FOUND } from "../../../model/inventory.ts";
import type { Json, JsonObject } from "../../../model/json.ts";
import type { Keyring } from "../../../model/keyring.ts";
import { isSecret, objectKey } from "../../../model/objects.ts";
import type { Key, Row } from "../../../model/store.ts";
import { type Beneath, Overlay } from "../overlay.ts";
import { hiddenCopyFinder } from "./copies.ts";
import { type AncestryIn, isWrittenFromSecret } from "./made-of-secrets.ts";
import { PLACEHOLDER } from "./manifest-text.ts";
import { eventWithPlaceholders, fileWithPlaceholders, withPlaceholders } from "./placeholders.ts";

type Mask = (record: never) => unknown;

/** No catalog agrees with these, so a refresh decides and renders again. */
const STALE_READS = { [JSON.stringify(["rule"])]: OUTDATED };

/** Gives the real records without what is secret, sealed under `keyring`. A table that is not named here seems empty. */
export function storeWithPlaceholders(
  real: Context,
  running: Catalog,
  keyring: Keyring,
  ancestryIn: AncestryIn,
): Overlay {
  const keepsHiddenCopy = hiddenCopyFinder(real, running, ancestryIn);
  const whole: Mask = (record) => record;
  const tableAt = (partition: string): string => tableOf({ partition, id: "" });
  const masks = new Map<string, Mask>([
    [
      PARTITIONS.sources,
      async (record: { source: CatalogSource }) => ({ ...record, source: await maskedSource(real, record.source) }),
    ],
    [
      tableAt(PARTITIONS.instances("")),
      async (instance: Instance) => maskedInstance(instance, await keepsHiddenCopy(instance)),
    ],
    [tableAt(PARTITIONS.deliveries("")), maskedDelivery],
    ...[
      KEYS.controls.partition,
      PARTITIONS.dependencies,
      PARTITIONS.health,
      PARTITIONS.clusterRecords,
      PARTITIONS.listings(""),
      PARTITIONS.seats(""),
      PARTITIONS.links({ name: "", cluster: "" }),
    ].map((partition): [string, Mask] => [tableAt(partition), whole]),
  ]);
  const maskOf = (key: Key): Mask | undefined =>
    key.partition === KEYS.head.partition && key.id === KEYS.head.id ? whole : masks.get(tableOf(key));
  const records = new Table<never>(real.codec, (key) => key);
  const masked = async (row: Row | undefined): Promise<Row | undefined> => {
    const stored = row && (await records.decode(row));
    if (!row || !stored) return undefined;
    return { ...row, etag: stored.etag, value: (await codec.encode(row, await maskOf(row)?.(stored.value))).bytes };
  };
  const beneath: Beneath = {
    get: async (key) => maskOf(key) && masked(await real.store.get(key)),
    async *list(partition, prefix) {
      if (!masks.has(tableAt(partition))) return;
      for await (const row of real.store.list(partition, prefix)) {
        const shown = await masked(row);
        if (shown) yield shown;
      }
    },
    async range(partition, range) {
      const rows = masks.has(tableAt(partition)) ? await real.store.range(partition, range) : [];
      return (await Promise.all(rows.map(masked))).filter((row) => row !== undefined);
    },
    find: (tag) => real.store.find(tag),
  };
  // The chunks of a large record go to the overlay.
  const overlay = new Overlay(beneath);
  const codec = new Codec(overlay, keyring, real.now);
  return overlay;
}

async function maskedSource(
  real: Context,
  { files, git, objects, fetched, ...rest }: CatalogSource,
): Promise<CatalogSource> {
  const { limits } = real.settings;
  const management = (await real.catalogs.current()).revision.management?.key ?? "";
  const shown: JsonObject[] = [];
  for (const object of objects ?? []) {
    // One rule may deliver to the management cluster what another names as its template.
    if (isSecret(object) || !(await isWrittenFromSecret(real, management, object)))
      shown.push(withPlaceholders(object));
  }
  const inFiles = (some: CatalogSource["files"]): CatalogSource["files"] =>
    some.map((file) => fileWithPlaceholders(file, limits));
  const commit = git?.commit && { ...git.commit, files: inFiles(git.commit.files) };
  const contents = Object.entries(fetched ?? {}).map(([key, content]): [string, JsonObject] => [
    key,
    withPlaceholders({ ...content, apiVersion: "v1", kind: "Secret" }),
  ]);
  return {
    ...rest,
    files: inFiles(files),
    ...(git && { git: { ...git, commit } }),
    ...(objects && { objects: shown }),
    ...(fetched && { fetched: Object.fromEntries(contents) }),
  };
}

/** Only its kind can read a state. So a secret one goes whole, as from an instance that was found without its event. */
function maskedInstance(instance: Instance, keepsHiddenCopy: boolean): Instance {
  const { wanted, input, accepted, order, memo } = instance;
  const stateless = wanted &&
    (wanted.secret || keepsHiddenCopy) && {
      state: null,
      targets: wanted.targets,
      seats: wanted.seats,
      secret: true,
      hash: hashOf(PLACEHOLDER),
      kept: true as const,
    };
  return {
    ...instance,
    // Any other state may still hold a Secret that came in an event.
    wanted: stateless || (wanted && { ...wanted, state: withPlaceholders(wanted.state as Json) }),
    input: keepsHiddenCopy ? undefined : maskedInput(input),
    accepted: keepsHiddenCopy ? undefined : maskedInput(accepted),
    order: keepsHiddenCopy || input?.secret ? undefined : order,
    memo: timesIn(memo),
    reads: instance.status === "deleted" ? instance.reads : STALE_READS,
  };
}

function maskedInput(input: Input | undefined): Input | undefined {
  return input && !input.secret ? { ...input, event: eventWithPlaceholders(input.event) } : undefined;
}

/** Field by field, since most of a delivery's record can hold the name of an object. */
function maskedDelivery(delivery: Delivery): Delivery {
  const { rule, instance, cluster, subject, status, reason, generation, createdGeneration, delivered } = delivery;
  const { catalog, outputs, withdrawal, secret, hidden, sourceCluster, since, updatedAt } = delivery;
  const inventory = delivery.inventory
    .filter((line) => textWithoutHidden(objectKey(line), hidden) === objectKey(line))
    .filter(({ origin }) => !secret || origin !== FOUND)
    .map(({ began: _began, ...line }) => line);
  return {
    ...{ rule, instance, cluster, subject, status, reason, generation, createdGeneration, delivered },
    ...{ catalog, outputs, withdrawal, secret, sourceCluster, since, updatedAt, inventory },
    ...{ reads: STALE_READS, memo: timesIn(delivery.memo), changes: [], drift: false, hasLetter: false },
  };
}

/** A memo does not say which of its values are secret. No generated value is a number, and every time is one. */
function timesIn(memo: MemoValues): MemoValues {
  return Object.fromEntries(Object.entries(memo).filter(([, value]) => typeof value === "number"));
}
