import { remoteWith } from "../../content/git-remote.ts";
import { ArtifactError } from "../../model/artifact.ts";
import type { Document } from "../../model/document.ts";
import { type ForgeType, type Project, parseRemote, projectOf, type Remote } from "../../model/git.ts";
import { Halt } from "../../model/halt.ts";
import { objectKey } from "../../model/objects.ts";
import type { Reader } from "../../model/reader.ts";
import { CREDENTIALS } from "../../model/services.ts";
import type { Blueprint } from "./blueprint.ts";

export async function credentialsAt(
  named: { name: string; namespace: string } | undefined,
  read: Reader,
): Promise<Document | undefined> {
  if (!named) return undefined;
  const ref = { apiVersion: "v1", kind: "Secret", ...named };
  const secret = await read.use(CREDENTIALS).get(ref);
  if (!secret) throw new Halt("Wait", { code: "MissingSecret", message: `waiting for ${objectKey(ref)} to exist` });
  return secret;
}

export async function remoteOf({ spec: { repository }, document }: Blueprint, read: Reader): Promise<Remote> {
  const remote = remoteWith(repository.url, await credentialsAt(repository.secretRef, read));
  // Without a key, ssh would offer those of this process.
  if (document.origin === "git" && !remote.sshKey && parseRemote(remote.url)?.protocol === "ssh:") {
    const message = "a rule from Git needs a Secret with sshPrivateKey for an SSH remote";
    throw new Halt("Wait", { code: "MissingSecret", message, location: document.locate(["spec", "repository"]) });
  }
  return document.origin === "git" ? { ...remote, onlyGivenKey: true } : remote;
}

export async function hostedAs(blueprint: Blueprint, read: Reader): Promise<Project> {
  return projectOf(await remoteOf(blueprint, read), blueprint.host as ForgeType, blueprint.spec.repository.api);
}

/** What ends a decision or a render when a repository, or a build from it, lets it down. Other errors go on. */
export function haltOf(error: unknown, about = ""): Halt {
  if (error instanceof Halt) return error;
  if (!(error instanceof ArtifactError)) throw error;
  const message = `${about && `${about}: `}${error.message}${error.detail ? `: ${error.detail}` : ""}`;
  return new Halt(error.code === "Invalid" ? "Fail" : "Wait", { code: error.code, message });
}
