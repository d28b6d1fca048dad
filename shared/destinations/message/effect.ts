import { declareRemoteEffect } from "../../model/effect.ts";

/** A request to a webhook. Its URL counts as a secret. */
export interface Post {
  url: string;
  contentType: string;
  body: string;
  headers?: Record<string, string>;
  /** For the whole answer. By default it is short, since a delivery holds a worker meanwhile. */
  timeoutMs?: number;
}

/** With the `OneTime` mode, a message that has been accepted is not sent again. */
export const MESSAGE = declareRemoteEffect<Post>("message");
