import { declareRemoteEffect } from "../../model/effect.ts";

/** A message for somebody's SQS queue. */
export interface QueueMessage {
  url: string;
  body: string;
  /** A FIFO queue keeps the order within a group, and drops a repeat of an id. */
  group: string;
  id: string;
}

export const QUEUE_MESSAGE = declareRemoteEffect<QueueMessage>("queue");
