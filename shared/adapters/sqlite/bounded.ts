import { statfsSync } from "node:fs";
import { type Queue, QueueFullError } from "../../model/queue.ts";
import { limited } from "../queues/limited.ts";
import type { Database } from "./database.ts";
import type { SqliteQueue } from "./queue.ts";

export interface Bounds {
  maxQueued: number;
  minFreeBytes: number;
}

const MEASURE_EVERY_MS = 200;
const DISK_FULL = "the disk is nearly full (--min-free-disk)";

/** The queue, refusing what would make it or the disk overflow. */
export function bounded(queue: SqliteQueue, db: Database, folder: string, { maxQueued, minFreeBytes }: Bounds): Queue {
  const disk = { free: 0, at: 0 };
  const freeBytes = (): number => {
    if (Math.abs(Date.now() - disk.at) > MEASURE_EVERY_MS) {
      const { bavail, bsize } = statfsSync(folder);
      Object.assign(disk, { free: bavail * bsize + db.reusableBytes(), at: Date.now() });
    }
    return disk.free;
  };
  const isDiskFull = (): boolean => freeBytes() < minFreeBytes;
  const events = limited(queue, maxQueued);
  return {
    ...events,
    async send(messages) {
      if (isDiskFull()) throw new QueueFullError(DISK_FULL);
      await events.send(messages);
    },
    refusal: () => (isDiskFull() ? `the queue in ${folder} takes no events, since ${DISK_FULL}` : undefined),
  };
}
