// The statements on the table of messages. `queue.ts` decides what to ask.
import { stampOf } from "../../helpers/stamp.ts";
import { Bytes } from "./batches.ts";
import type { Database } from "./database.ts";

/** A message that this replica holds. It is the first of its group. */
export interface Held {
  seq: number;
  lane: string;
  group: string;
  body: string;
  received: string;
}

export interface NewMessage extends Pick<Held, "lane" | "group" | "body"> {
  isRetry: boolean;
  droppable: boolean;
  /** The sender holds it at once, if it is the first of its group. */
  keeps: boolean;
}

/** Asks for a lane's oldest messages that nobody holds. It gets one at least, if there is one. */
export interface Claim {
  lane: string;
  most: number;
  mostBytes: number;
}

export interface Exchange {
  acknowledged: Held[];
  sent: NewMessage[];
  claims: Claim[];
}

export interface Exchanged {
  /** The messages that were kept, that were claimed, and that follow the acknowledged ones in their groups. */
  held: Held[];
  /** The lanes that are known to have messages which nobody holds. */
  unread: string[];
  /** Of `sent`, those that were not dropped. */
  added: NewMessage[];
}

/** `holder` is 0 for messages that nobody holds, and null for those that wait behind another of their group. */
export type Count = [lane: string, holder: number | null, count: number];

interface Answer {
  sent: ("dropped" | "waits" | [seq: number, sentAt: number])[];
  gained: number[];
  unread: string[];
}

export class MessageTable {
  readonly #db: Database;
  readonly #queue: string;

  constructor(db: Database, queue: string) {
    this.#db = db;
    this.#queue = queue;
  }

  async exchange(replica: number, { acknowledged, sent, claims }: Exchange): Promise<Exchanged> {
    const bytes = new Bytes();
    const sends = sent.map(({ body, ...message }) => ({ ...message, ...bytes.add(Buffer.from(body)) }));
    const answer = await this.#db.value<Answer>("SELECT fairlead_exchange($1, $2, $3, $4, $5, $6, $7)", [
      this.#queue,
      replica,
      JSON.stringify([...acknowledged, ...sent].map(({ group }) => group)),
      acknowledged.map(({ seq }) => seq),
      JSON.stringify(sends),
      bytes.joined(),
      JSON.stringify(claims),
    ]);
    const kept = sent.flatMap(({ lane, group, body }, index): Held[] => {
      const fate = answer.sent[index];
      return Array.isArray(fate) ? [{ seq: fate[0], lane, group, body, received: stampOf(fate[1], fate[0]) }] : [];
    });
    return {
      held: [...(await this.#read(answer.gained)), ...kept],
      unread: answer.unread,
      added: sent.filter((_, index) => answer.sent[index] !== "dropped"),
    };
  }

  /** A statement keeps its locks until its answer is sent, so bodies are read apart. A stopped process takes no answers. */
  async #read(seqs: number[]): Promise<Held[]> {
    if (seqs.length === 0) return [];
    const rows = await this.#db.query<[string, string, string, number, Buffer]>(
      "SELECT seq, lane, grp, sent_at, body FROM fairlead_messages WHERE seq = ANY ($1) ORDER BY seq",
      [seqs],
    );
    return rows.map(([seq, lane, group, sentAt, body]) => ({
      seq: Number(seq),
      lane,
      group,
      body: body.toString(),
      received: stampOf(sentAt, seq),
    }));
  }

  counts(): Promise<Count[]> {
    return this.#db.query<Count>(
      "SELECT lane, holder::double precision, count(*)::integer FROM fairlead_messages WHERE queue = $1 GROUP BY 1, 2",
      [this.#queue],
    );
  }

  depth(): Promise<number> {
    return this.#db.value<number>("SELECT count(*)::integer FROM fairlead_messages WHERE queue = $1", [this.#queue]);
  }

  /** Frees the messages of those `suspects` that are dead, and those of `replica` that are not among the `known`. */
  async free(suspects: number[], replica: number, known: number[]): Promise<void> {
    await this.#db.query(
      `WITH freed AS (
        UPDATE fairlead_messages SET holder = 0 WHERE seq IN (
          SELECT seq FROM fairlead_messages WHERE queue = $1 AND (
            holder = ANY ($2) AND holder NOT IN (SELECT id FROM fairlead_replicas) OR holder = $3 AND seq <> ALL ($4))
          FOR UPDATE SKIP LOCKED)
        RETURNING lane)
      SELECT count(fairlead_announce($1, lane)) FROM (SELECT DISTINCT lane FROM freed) AS lanes`,
      [this.#queue, suspects, replica, known],
    );
  }
}
