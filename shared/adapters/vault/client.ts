// Reads from Vault's KV engines. No error quotes an answer, since Vault repeats parts of a request in some.
import { hashOf } from "../../model/hash.ts";
import { at, isObject, type JsonObject, objectAt, textAt, tryJson } from "../../model/json.ts";
import { type HttpRequest, send, upTo } from "../network/http.ts";

const TIMEOUT_MS = 10_000;
const MOST_BYTES = 2 * 2 ** 20;
const MOST_SESSIONS = 1000;

/** A token, or what to post to the auth method at `auth/<method>/login` to be given one. */
export type VaultLogin = { token: string } | { method: "approle" | "kubernetes"; body: Record<string, string> };

export interface VaultRequest {
  address: string;
  /** As in the HTTP API, below `/v1/`. */
  path: string;
  login: VaultLogin;
}

interface Answer {
  status: number;
  body: JsonObject;
}

/** It keeps the token of each login for as long as Vault takes it, since every login makes Vault store a new one. */
export class VaultClient {
  readonly #tokens = new Map<string, string>();

  /** The fields of a secret. It throws an error that says why there are none. */
  async read({ address, path, login }: VaultRequest, signal: AbortSignal): Promise<JsonObject> {
    const get = (token: string): Promise<Answer> => ask(address, path, { token }, signal);
    if ("token" in login) return fieldsIn(await get(login.token));

    const session = hashOf([address, login]);
    const kept = this.#tokens.get(session);
    const answer = kept === undefined ? undefined : await get(kept);
    // A token that has expired is refused as one is that lacks the right.
    if (answer && answer.status !== 403) return fieldsIn(answer);
    this.#tokens.delete(session);
    const granted = await ask(address, `auth/${login.method}/login`, { body: login.body }, signal);
    const token = textAt(granted.body, "auth", "client_token");
    if (!token) throw new Error(`the ${login.method} login failed: ${refusalOf(granted)}`);
    if (this.#tokens.size >= MOST_SESSIONS) this.#tokens.clear();
    this.#tokens.set(session, token);
    return fieldsIn(await get(token));
  }
}

async function ask(
  address: string,
  path: string,
  content: { token: string } | { body: Record<string, string> },
  signal: AbortSignal,
): Promise<Answer> {
  const url = new URL(`${address.replace(/\/+$/, "")}/v1/${path.split("/").map(encodeURIComponent).join("/")}`);
  const request: Partial<HttpRequest> =
    "token" in content
      ? { headers: { "x-vault-token": content.token } }
      : { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(content.body) };
  const options = { redirects: "return", read: upTo(MOST_BYTES), timeoutMs: TIMEOUT_MS, signal } as const;
  const { status, body } = await send(url, { ...request, ...options });
  return { status, body: objectAt(tryJson(body.toString())) };
}

function fieldsIn(answer: Answer): JsonObject {
  const { status, body } = answer;
  if (status === 404) throw new Error(absenceOf(body));
  if (status !== 200) throw new Error(refusalOf(answer));
  // Any other engine would make new credentials at each read.
  if (body.lease_id || !["", "kv", "generic"].includes(textAt(body, "mount_type")))
    throw new Error("the path is not in a KV engine");
  const fields = isVersioned(body) ? at(body, "data", "data") : body.data;
  if (!isObject(fields)) throw new Error("the answer is not a secret of a KV engine");
  return fields;
}

/** Version 2 of the engine puts the fields beside their metadata, one level deeper than version 1. */
function isVersioned(body: JsonObject): boolean {
  const metadata = objectAt(body, "data", "metadata");
  return "data" in objectAt(body, "data") && "version" in metadata && "created_time" in metadata;
}

function absenceOf(body: JsonObject): string {
  if (isVersioned(body)) return "its newest version is deleted (404)";
  const isOldPath = /versioned K\/V/.test(textAt(body, "warnings", 0));
  return `there is no such secret (404)${isOldPath ? '; in version 2 of the KV engine, the path has "/data/" after the mount' : ""}`;
}

function refusalOf({ status, body }: Answer): string {
  if (status === 503 && /sealed/i.test(textAt(body, "errors", 0))) return "Vault is sealed (503)";
  if (status === 400 || status === 403) return `Vault refuses it (${status})`;
  if (status >= 300 && status < 400) return `Vault redirects (${status}), which is not followed`;
  return `Vault answers ${status}`;
}
