import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { ArtifactError, missingProgram, shownUrl } from "../../model/artifact.ts";
import type { Remote } from "../../model/git.ts";
import { bounded } from "../artifacts/http.ts";
import { findProgram } from "../programs/find.ts";
import { inWorkspace } from "../programs/workspace.ts";
import { firstSection } from "./packets.ts";

interface Call {
  url: URL;
  remote: Remote;
  service: string;
  /** Makes the request from the server's list of refs. */
  ask(advertised: Buffer): Buffer;
  signal: AbortSignal;
  maxBytes: number;
  timeoutMs: number;
}

interface Said {
  advertised: Buffer;
  answer: Buffer;
}

/**
 * Runs a Git service on the server, and gives all that it says. Without a key of its own, the remote is reached as the
 * user's `ssh` would reach it. A host key that is not known is always refused.
 */
export function runOverSsh({ url, remote, service, ask, signal, maxBytes, timeoutMs }: Call): Promise<Said> {
  const name = shownUrl(remote.url);
  const program = findProgram("ssh");
  if (!program) throw new ArtifactError("Invalid", `${name}: ${missingProgram("ssh")}`);
  const path = decodeURIComponent(url.pathname)
    .replace(/^\/~\//, "")
    .replace(/^\/~/, "~");
  const [user, host] = [decodeURIComponent(url.username), url.hostname.replace(/^\[|\]$/g, "")];
  if ([user, host, path].some((part) => part.startsWith("-")) || !/^[\w.@+-]*$/.test(user) || !/^[\w.:-]+$/.test(host))
    throw new ArtifactError("Invalid", `${name} is no valid SSH remote`);

  return inWorkspace(async (workspace) => {
    const { sshKey, knownHosts, onlyGivenKey } = remote;
    // OpenSSH reads no key with CRLF, or without a last line end.
    const key = sshKey && (await workspace.write("key", `${sshKey.replaceAll("\r", "").trim()}\n`));
    const hosts = knownHosts && (await workspace.write("known_hosts", knownHosts));
    const options = [
      "BatchMode=yes",
      "StrictHostKeyChecking=yes",
      "ConnectTimeout=30",
      ...(key ? [`IdentityFile="${key}"`, "IdentitiesOnly=yes"] : []),
      ...(hosts ? [`UserKnownHostsFile="${hosts}"`] : []),
      ...(url.port ? [`Port=${url.port}`] : []),
      ...(user ? [`User=${user}`] : []),
    ];
    const command = `${service} '${path.replaceAll("'", "'\\''")}'`;
    const { HOME, PATH, SSH_AUTH_SOCK } = process.env;
    const config = onlyGivenKey ? ["-F", "none"] : [];
    const child = spawn(program, [...config, ...options.map((option) => `-o${option}`), "--", host, command], {
      // IdentitiesOnly is not enough: given a public key for an identity, ssh has the agent sign with the private one.
      env: { HOME, PATH, ...(!onlyGivenKey && { SSH_AUTH_SOCK }) },
      signal: AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]),
    });
    // A server that refuses stops reading, and its own words say more.
    child.stdin.on("error", () => {});
    let listedBytes: number | undefined;
    async function* askingOnceListed(): AsyncIterable<Buffer> {
      let unread: Buffer = Buffer.alloc(0);
      const list: Buffer[] = [];
      for await (const chunk of child.stdout as AsyncIterable<Buffer>) {
        yield chunk;
        if (listedBytes !== undefined) continue;
        list.push(chunk);
        const { flushed, rest } = firstSection(Buffer.concat([unread, chunk]));
        unread = rest;
        if (!flushed) continue;
        const advertised = Buffer.concat(list);
        listedBytes = advertised.length;
        child.stdin.end(ask(advertised));
      }
    }
    try {
      const [said, errors, [status]] = await Promise.all([
        bounded(askingOnceListed(), maxBytes),
        text(child.stderr),
        once(child, "close"),
      ]);
      const end = listedBytes ?? said.length;
      if (status === 0) return { advertised: said.subarray(0, end), answer: said.subarray(end) };
      throw new ArtifactError("Unavailable", `cannot reach ${name}: ${errors.replace(/\s+/g, " ").trim().slice(-300)}`);
    } catch (error) {
      child.kill();
      throw error instanceof ArtifactError ? error : new ArtifactError("Unavailable", `${name} did not answer in time`);
    }
  });
}
