import type { Query } from "../../model/cluster.ts";
import type { Document } from "../../model/document.ts";
import { Halt } from "../../model/halt.ts";
import type { Hidden } from "../../model/hidden.ts";
import type { JsonObject } from "../../model/json.ts";
import { type ObjectRef, objectKey } from "../../model/objects.ts";
import { ENCRYPTED, isSopsEncrypted, SOPS_FAULT } from "../../model/sops.ts";
import type { Guard } from "../../model/source.ts";
import { catalogFingerprint, findObject, type Read } from "../catalog/reads.ts";
import type { Revision } from "../catalog/revision.ts";
import { notFetched } from "../catalog/stand-ins.ts";
import { askCluster, listAll } from "../clusters/health.ts";
import type { Context } from "../context.ts";
import type { MemoValues, Reads } from "../store/records.ts";
import { SecrecyRecord } from "./secrecy.ts";

/** What one decision or one render has read, and the ways to read that add to it. */
export class Recording {
  readonly reads: Reads = {};
  readonly secrecy: SecrecyRecord;
  /** By cluster, how many seats were found taken. */
  readonly seatsSeen = new Map<string, number>();
  /** How soon something that was downloaded should be fetched again. */
  refreshMs: number | undefined;
  readonly ctx: Context;
  readonly options: ReaderOptions;

  constructor(ctx: Context, options: ReaderOptions) {
    this.ctx = ctx;
    this.options = options;
    this.secrecy = new SecrecyRecord(ctx.keyring, options);
    this.note(["rule"]);
  }

  note(read: Exclude<Read, ["object", unknown]>): void {
    this.reads[JSON.stringify(read)] = catalogFingerprint(this.options.revision, this.options.rule, read);
  }

  refreshWithin(ms: number): void {
    this.refreshMs = Math.min(ms, this.refreshMs ?? ms);
  }

  async find(ref: ObjectRef): Promise<Document | undefined> {
    const { document, fingerprint } = await findObject(this.ctx, this.options.revision, ref);
    this.reads[JSON.stringify(["object", ref])] = fingerprint;
    return document;
  }

  async findReadable(ref: ObjectRef, as?: string): Promise<Document | undefined> {
    const { ctx, options } = this;
    const document = await this.find(ref);
    const { management, standIns } = options.revision;
    // A rule that may go without the object would otherwise withdraw what it has made of it.
    const awaited = !document && standIns.get(objectKey(ref));
    if (awaited) throw new Halt("Wait", notFetched(awaited));
    // The server refuses a user who may not read the object, whether or not the object exists.
    if (as && management && ctx.connections.canAsk(management) && (!document || document.origin === "cluster"))
      await askCluster(ctx, options.revision, management, (api) => api.get(ref, ctx.signal, as));
    if (!document || !isSopsEncrypted(document.object)) return document;
    const message = `${objectKey(document.ref)} ${SOPS_FAULT}`;
    throw new Halt("Fail", { code: ENCRYPTED, message, location: document.locateKey(["sops"]) });
  }

  async list(key: string, query: Query): Promise<JsonObject[]> {
    const { ctx, options } = this;
    const cluster = options.revision.clusters.get(key);
    if (!cluster || !ctx.connections.canAsk(cluster)) return ctx.offlineClusters?.list(key, query) ?? [];
    return askCluster(ctx, options.revision, cluster, (api) => listAll(api, query, ctx.signal));
  }
}

export interface ReaderOptions {
  revision: Revision;
  rule: string;
  guard: Guard;
  /** From the previous run. */
  memo: MemoValues;
  secret: boolean;
  /** From the first stage. */
  hidden?: Hidden | undefined;
  /** The id of the instance that is being decided. */
  instance?: string;
  /** The instance that is being decided wants something already. */
  exists?: boolean;
}
