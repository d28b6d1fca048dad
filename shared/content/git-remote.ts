import { type Document, entriesOf } from "../model/document.ts";
import type { Remote } from "../model/git.ts";

/** A remote with the credentials in a Secret, under the keys that Flux or Argo CD would read. */
export function remoteWith(url: string, secret: Document | undefined): Remote {
  return remoteFrom(url, secret ? entriesOf(secret) : []);
}

/** The same, from the Secret's entries. */
export function remoteFrom(url: string, given: { key: string; text: string }[]): Remote {
  const entries = new Map(given.map(({ key, text }) => [key, text.trim()]));
  const text = (...keys: string[]): string | undefined => keys.map((key) => entries.get(key)).find(Boolean);
  const [id, installation = "", privateKey = ""] = [
    "githubAppID",
    "githubAppInstallationID",
    "githubAppPrivateKey",
  ].map((key) => text(key));
  return {
    url,
    username: text("username"),
    password: text("password", "token"),
    token: text("bearerToken"),
    ca: text("ca.crt", "caFile"),
    insecure: text("insecure") === "true",
    sshKey: text("sshPrivateKey", "identity", "ssh-privatekey"),
    knownHosts: text("known_hosts"),
    app: id ? { id, installation, privateKey, api: text("githubAppEnterpriseBaseUrl", "githubAppBaseURL") } : undefined,
  };
}
