// What a kubelet does for a Deployment's Pod, with bubblewrap: the image's command, as the Pod's user, on a read-only root
// that holds only the programs, the built fairlead and the Pod's volumes. The network is this machine's.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFailed, onTestFinished } from "vitest";
import { ROOT } from "../support/folders.ts";
import { testFolder } from "../support/scenario.ts";
import type { Loose } from "./client.ts";
import type { TestCluster } from "./clusters.ts";
import { findPrograms, unavailable } from "./programs.ts";

const programs = findPrograms({ name: "bubblewrap", programs: ["bwrap"], packages: ["bubblewrap"] });

export const podsAvailable: boolean = programs !== undefined && hasUserNamespaces();

/** Docker's default profile and Ubuntu's AppArmor both forbid them. */
function hasUserNamespaces(): boolean {
  const args = [
    "--unshare-user",
    "--uid",
    "1000",
    "--ro-bind",
    "/",
    "/",
    "--dev",
    "/dev",
    process.execPath,
    "--version",
  ];
  const { status, stderr, error } = spawnSync(programs.bwrap, args, { encoding: "utf8" });
  if (status !== 0)
    unavailable(`bubblewrap needs unprivileged user namespaces to run a Pod: ${error ?? stderr.trim()}`);
  return status === 0;
}

const DOCKERFILE = readFileSync(join(ROOT, "Dockerfile"), "utf8");
const last = (instruction: string) => [...DOCKERFILE.matchAll(new RegExp(`^${instruction} (.*)`, "gm"))].at(-1)[1];
const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** Starts one Pod of a Deployment, for the length of one test. */
export async function startPod(cluster: TestCluster, namespace: string, deployment: string) {
  const { spec } = (await cluster.get("apps/v1", "Deployment", namespace, deployment)).spec.template;
  const [container] = spec.containers;
  const folder = testFolder();
  async function dataOf(kind: string, name: string, optional?: boolean): Promise<Record<string, string>> {
    const object = await cluster.get("v1", kind, namespace, name);
    if (!object && !optional) throw new Error(`the Pod needs the ${kind} ${name}`);
    const entries = Object.entries<string>(object?.data ?? {});
    return Object.fromEntries(entries.map(([key, text]) => [key, kind === "Secret" ? atob(text) : text]));
  }
  function volume(name: string, files: Record<string, string>) {
    mkdirSync(folder.at(name));
    for (const [key, text] of Object.entries(files)) folder.write(`${name}/${key}`, text);
    return folder.at(name);
  }

  const { hostname, port } = new URL(cluster.url);
  const [imageVariable, imageValue] = last("ENV").split("=");
  const env = {
    PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
    [imageVariable]: imageValue,
    KUBERNETES_SERVICE_HOST: hostname,
    KUBERNETES_SERVICE_PORT: port,
  };
  for (const { name, value, valueFrom } of container.env ?? []) {
    const from = valueFrom?.secretKeyRef;
    const text = from ? (await dataOf("Secret", from.name, from.optional))[from.key] : value;
    if (text === undefined && !from?.optional) throw new Error(`the Pod lacks the value of ${name}`);
    if (text !== undefined) env[name] = text;
  }

  const account = `/api/v1/namespaces/${namespace}/serviceaccounts/${spec.serviceAccountName}`;
  const { token } = (await cluster.request("POST", `${account}/token`, { spec: {} })).body.status;
  const mounts = ["--ro-bind", volume("account", { token, namespace, "ca.crt": cluster.ca }), SERVICE_ACCOUNT];
  for (const { name, mountPath, readOnly } of container.volumeMounts) {
    const { secret, configMap } = spec.volumes.find((each: Loose) => each.name === name);
    const files = {
      ...(secret && (await dataOf("Secret", secret.secretName, secret.optional))),
      ...(configMap && (await dataOf("ConfigMap", configMap.name))),
    };
    mounts.push(readOnly ? "--ro-bind" : "--bind", volume(name, files), mountPath);
  }

  const system = ["/usr", "/bin", "/lib", "/lib64", "/proc", "/etc/hosts", dirname(dirname(process.execPath))];
  const { runAsUser, runAsGroup } = spec.securityContext;
  const child = spawn(
    programs.bwrap,
    [
      ...[
        "--unshare-user",
        "--uid",
        `${runAsUser}`,
        "--gid",
        `${runAsGroup}`,
        "--cap-drop",
        "ALL",
        "--die-with-parent",
      ],
      ...system.filter(existsSync).flatMap((path) => ["--ro-bind", path, path]),
      ...["package.json", "node_modules", "dist"].flatMap((name) => [
        "--ro-bind",
        realpathSync(join(ROOT, name)),
        `/app/${name}`,
      ]),
      ...["--dev", "/dev", "--dir", last("WORKDIR"), "--chdir", last("WORKDIR"), ...mounts],
      ...(container.securityContext.readOnlyRootFilesystem ? ["--remount-ro", "/"] : []),
      ...["--info-fd", "3", ...JSON.parse(last("ENTRYPOINT")), ...container.args],
    ],
    { env, stdio: ["ignore", "ignore", "pipe", "pipe"] },
  );
  let log = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    log += text;
  });
  const exited = once(child, "exit").then(([status]) => status);
  onTestFailed(() => console.error(`${deployment}: ${log.slice(-3000)}`));
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
  });
  const [info] = await Promise.race([once(child.stdio[3], "data"), exited.then(() => Promise.reject(new Error(log)))]);
  const pid = Number(/"child-pid": (\d+)/.exec(String(info))[1]);

  return {
    spec,
    log: () => log,
    /** Where it listens, once it does. */
    url: () => /"url":"([^"]+)"/.exec(log)?.[1],
    /** Gives the exit status, which is not 0 if it outlasts its grace period. */
    terminate() {
      process.kill(pid, "SIGTERM");
      const timer = setTimeout(() => child.kill("SIGKILL"), spec.terminationGracePeriodSeconds * 1000);
      return exited.finally(() => clearTimeout(timer));
    },
  };
}

export type TestPod = Awaited<ReturnType<typeof startPod>>;
