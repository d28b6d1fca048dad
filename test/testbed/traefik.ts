// A real Ingress controller on loopback.
import { onTestFinished } from "vitest";
import { testFolder } from "../support/scenario.ts";
import type { TestCluster } from "./clusters.ts";
import { freePort, startDaemon } from "./processes.ts";
import { findPrograms } from "./programs.ts";

const programs = findPrograms({ name: "traefik", programs: ["traefik"], packages: ["traefik=3.7"] });

export const traefikAvailable: boolean = programs !== undefined;

/** Serves a cluster's Ingresses over TLS for the length of one test, and gives its port. */
export async function startTraefik({ kubeconfig }: TestCluster) {
  const port = await freePort();
  const flags = [
    "--global.checkNewVersion=false",
    `--entryPoints.secure.address=127.0.0.1:${port}`,
    "--entryPoints.secure.http.tls=true",
    // An API server takes no endpoint on loopback, so a test's Service is a name for localhost.
    "--providers.kubernetesIngress.allowExternalNameServices=true",
    "--providers.providersThrottleDuration=100ms",
  ];
  const daemon = startDaemon(
    "env",
    ["-i", `KUBECONFIG=${kubeconfig}`, programs.traefik, ...flags],
    testFolder().at("log"),
  );
  onTestFinished(() => daemon.kill());
  return { port, until: daemon.until };
}
