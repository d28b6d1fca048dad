// A real SSH server on loopback. Dropbear needs no account and no folder of its own, unlike OpenSSH's server.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir, userInfo } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { freePort, startDaemon } from "./processes.ts";
import { findPrograms } from "./programs.ts";

const client = findPrograms({
  name: "openssh",
  programs: ["ssh", "ssh-keygen", "ssh-agent", "ssh-add"],
  packages: ["openssh"],
});
const programs = findPrograms({
  name: "dropbear",
  programs: ["dropbear", "dropbearkey"],
  packages: ["dropbear-bin", "libtomcrypt1", "libtommath1", "libnss-wrapper"],
  from: "debian",
  privately: true,
});

export const sshAvailable: boolean = Boolean(client && programs);
if (client) process.env.PATH = [process.env.PATH, dirname(client.ssh)].join(delimiter);

/** It lets in the user `git` with `key`, and runs commands as whoever runs the tests. */
export async function startSsh() {
  const folder = mkdtempSync(join(tmpdir(), "fairlead-ssh-"));
  const at = (name: string) => join(folder, name);
  const lib = join(dirname(programs.dropbear), "../lib");
  const libraries = join(
    lib,
    readdirSync(lib).find((name) => name.includes("-linux-")),
  );
  const { uid, gid } = userInfo();
  const port = await freePort();
  mkdirSync(at(".ssh"), { mode: 0o700 });
  writeFileSync(at("passwd"), `git:x:${uid}:${gid}::${folder}:/bin/sh\n`);
  writeFileSync(at("group"), `git:x:${gid}:\n`);
  execFileSync(client["ssh-keygen"], ["-q", "-t", "ed25519", "-N", "", "-C", "tests", "-f", at("key")]);
  copyFileSync(at("key.pub"), at(".ssh/authorized_keys"));
  const made = execFileSync(programs.dropbearkey, ["-t", "ed25519", "-f", at("host")], {
    env: { LD_LIBRARY_PATH: libraries },
    stdio: "pipe",
  });
  const account = [
    `LD_PRELOAD=${join(libraries, "libnss_wrapper.so")}`,
    `NSS_WRAPPER_PASSWD=${at("passwd")}`,
    `NSS_WRAPPER_GROUP=${at("group")}`,
  ];
  const flags = ["-F", "-E", "-s", "-j", "-k", "-r", at("host"), "-P", at("pid"), "-p", `127.0.0.1:${port}`];
  const daemon = startDaemon(
    "env",
    [`LD_LIBRARY_PATH=${libraries}`, ...account, programs.dropbear, ...flags],
    at("log"),
  );
  await daemon.until(async () => {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "data").finally(() => socket.destroy());
    return true;
  });
  let agent: ReturnType<typeof startDaemon> | undefined;
  return {
    origin: `ssh://git@127.0.0.1:${port}`,
    key: readFileSync(at("key"), "utf8"),
    knownHosts: `[127.0.0.1]:${port} ${/ssh-ed25519 \S+/.exec(String(made))[0]}\n`,
    publicKey: readFileSync(at("key.pub"), "utf8"),
    /** The variables of a user who has `key` in ~/.ssh, in ~/.ssh/config and in an agent. ssh looks for ~ in passwd. */
    async keyHolder() {
      copyFileSync(at("key"), at(".ssh/id_ed25519"));
      writeFileSync(at(".ssh/config"), `IdentityFile ${at("key")}\n`, { mode: 0o600 });
      mkdirSync(at("bin"));
      writeFileSync(at("bin/ssh"), `#!/bin/sh\nexec env ${account.join(" ")} ${client.ssh} "$@"\n`, { mode: 0o755 });
      const env = { PATH: at("bin") + delimiter + process.env.PATH, SSH_AUTH_SOCK: at("agent") };
      agent = startDaemon(client["ssh-agent"], ["-D", "-a", env.SSH_AUTH_SOCK], at("agent.log"));
      await agent.until(async () => Boolean(execFileSync(client["ssh-add"], [at("key")], { env, stdio: "pipe" })));
      return env;
    },
    async stop() {
      await Promise.all([daemon.kill(), agent?.kill()]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
