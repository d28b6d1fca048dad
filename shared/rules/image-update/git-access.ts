// The credentials for a repository. They come from the ImageUpdater's own namespace, and from nowhere else.

import { remoteWith } from "../../content/git-remote.ts";
import { shownUrl } from "../../model/artifact.ts";
import { trimmedEntry } from "../../model/document.ts";
import { parseRemote, type Remote, repositoryKey } from "../../model/git.ts";
import { type JsonObject, textAt } from "../../model/json.ts";
import { labelsOf, refOf } from "../../model/objects.ts";
import type { Reader } from "../../model/reader.ts";
import { CREDENTIALS } from "../../model/services.ts";
import { textsIn } from "./config.ts";
import { refuse } from "./refusal.ts";
import type { Updater } from "./select.ts";

const SECRET = { apiVersion: "v1", kind: "Secret" };
const TYPE = "argocd.argoproj.io/secret-type";

export interface GitAccess {
  remote: Remote;
  /** The Git host's API, where the Secret names it. */
  api: string | undefined;
}

/** For one render. `secret` is empty for the credentials that Argo CD has for the URL and the project. */
export function gitAccess(
  { namespace, pushed }: Pick<Updater, "namespace" | "pushed">,
  cluster: string,
  read: Reader,
): (url: string, secret: string, project: string) => Promise<GitAccess> {
  let listed: Promise<JsonObject[]> | undefined;
  const known = new Map<string, Promise<GitAccess>>();

  async function accessWith(url: string, name: string | undefined): Promise<GitAccess> {
    const document = name === undefined ? undefined : await read.use(CREDENTIALS).get({ ...SECRET, namespace, name });
    if (name !== undefined && !document) refuse("MissingSecret", `the Secret ${namespace}/${name} does not exist`);
    const { hostname, protocol } = parseRemote(url) as URL;
    const bound = trimmedEntry(document, "url");
    if (bound && !sameServer(bound, url))
      refuse("ForeignSecret", `the url in the Secret ${namespace}/${name} is not at the server of ${shownUrl(url)}`);
    for (const key of ["proxy", "tlsClientCertData"])
      if (trimmedEntry(document, key))
        refuse("Unsupported", `${key} in the Secret ${namespace}/${name} is not supported`);
    const remote = remoteWith(url, document);
    if (protocol === "ssh:") {
      // Without a key, ssh would offer those of this process.
      if (!remote.sshKey) refuse("MissingSecret", `${shownUrl(url)} needs a Secret with sshPrivateKey`);
      if (pushed) remote.onlyGivenKey = true;
      remote.knownHosts ??= (await textsIn(read, namespace, "argocd-ssh-known-hosts-cm")).get("ssh_known_hosts");
    }
    if (protocol === "https:") remote.ca ??= (await textsIn(read, namespace, "argocd-tls-certs-cm")).get(hostname);
    return { remote, api: trimmedEntry(document, "apiUrl") || remote.app?.api };
  }

  return async (url, secret, project) => {
    const query = { ...SECRET, namespace, labelSelector: `${TYPE} in (repository,repo-creds)` };
    if (!secret) listed ??= read.use(CREDENTIALS).list(cluster, query);
    const name = secret || argoSecretFor((await listed) ?? [], url, project);
    const key = JSON.stringify([url, name]);
    if (!known.has(key)) known.set(key, accessWith(url, name));
    return known.get(key) as Promise<GitAccess>;
  };
}

function sameServer(bound: string, url: string): boolean {
  const [a, b] = [parseRemote(bound) ?? parseRemote(`${bound}/`), parseRemote(url)];
  return a !== undefined && a.host === b?.host && a.protocol === b.protocol;
}

/** The repository's own Secret, that of its project first, or else the template with the longest prefix. */
function argoSecretFor(secrets: JsonObject[], url: string, project: string): string | undefined {
  const wanted = repositoryKey(url) ?? "";
  const scored = secrets.flatMap((secret) => {
    const text = (key: string): string =>
      (textAt(secret, "stringData", key) || Buffer.from(textAt(secret, "data", key), "base64").toString()).trim();
    const usable =
      ["password", "bearerToken", "sshPrivateKey", "githubAppID"].some(text) && (text("type") || "git") === "git";
    if (!usable || !sameServer(text("url"), url) || (text("project") || project) !== project) return [];
    const key = repositoryKey(text("url")) ?? "";
    const template = labelsOf(secret)[TYPE] === "repo-creds";
    if (template ? !wanted.startsWith(key) : key !== wanted) return [];
    return [{ name: refOf(secret).name, score: template ? key.length : 1e6 + text("project").length }];
  });
  return scored.sort((a, b) => b.score - a.score)[0]?.name;
}
