import type { Agent, AgentOptions } from "node:http";
import { PlatformFault } from "../../model/platform-fault.ts";
import type { PluginUser } from "./plugins.ts";

export type Headers = Record<string, string>;

/** Where an API server is and how to authenticate to it. Another kind of credentials is another source of these. */
export interface Endpoint {
  server: string;
  /** A new pool of connections to the server. Throws for credentials that cannot be used. */
  pool(options: AgentOptions): Agent;
  /** Called for each request. */
  headers(): Promise<Headers>;
  /** The server answered 401 to these headers. The request is sent once more, with a new Endpoint. */
  refused(headers: Headers): void;
  /** The server failed, or refused us twice. Whatever was remembered in order to find it must be found out again. */
  doubt(): Promise<void>;
  /** Whether what this was made from has been edited since. Called several times a second while requests are made. */
  wasEdited(): Promise<boolean>;
}

/**
 * Called at first use, and again after a failure or an edit. Its errors count against the cluster, unless they come of a
 * PlatformFault, and must not quote a credential. The time that it takes does not count against a request.
 */
export type EndpointSource = (user: PluginUser) => Promise<Endpoint>;

const MINUTE_MS = 60_000;

/** For headers that take work to make, and last longer than that. */
export function keptForAMinute(make: () => Promise<Headers>): () => Promise<Headers> {
  let kept: { headers: Promise<Headers>; until: number } | undefined;
  return () => {
    if (!kept || Date.now() > kept.until) kept = { headers: make(), until: Date.now() + MINUTE_MS };
    return kept.headers;
  };
}

/** For a source whose questions wait in line without a limit of their own. */
export function withTimeout(source: () => Promise<Endpoint>): EndpointSource {
  return async ({ timeoutMs }) => {
    const inTime = <Value>(asked: Promise<Value>): Promise<Value> =>
      new Promise((resolve, reject) => {
        const giveUp = (): void => reject(new PlatformFault(`no credentials for the cluster in ${timeoutMs} ms`));
        const timer = setTimeout(giveUp, timeoutMs).unref();
        void asked.then(resolve, reject).finally(() => clearTimeout(timer));
      });
    const endpoint = await inTime(source());
    return { ...endpoint, headers: () => inTime(endpoint.headers()), wasEdited: () => inTime(endpoint.wasEdited()) };
  };
}
