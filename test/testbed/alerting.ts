// A real Prometheus that alerts through a real Alertmanager, both on loopback.

import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { temporaryFolder } from "../support/folders.ts";
import { freePort, startDaemon } from "./processes.ts";
import { findPrograms } from "./programs.ts";

const prometheus = findPrograms({
  name: "promtool",
  programs: ["prometheus"],
  packages: ["prometheus"],
  from: "debian",
});
const alertmanager = findPrograms({
  name: "alertmanager",
  programs: ["prometheus-alertmanager"],
  packages: ["prometheus-alertmanager"],
  from: "debian",
  // Debian's build has the path of its templates compiled in. The private copy gets a relative path of the same length.
  build(environment) {
    const program = join(environment, "usr/bin/prometheus-alertmanager");
    const relocated = readFileSync(program, "latin1").replaceAll("/usr/share/prometheus/", "./../share/prometheus/");
    writeFileSync(program, relocated, "latin1");
  },
});

export const alertingAvailable: boolean = prometheus !== undefined && alertmanager !== undefined;

export interface Alerting {
  /** Replaces what Prometheus scrapes, in its text format. */
  expose(metrics: string): void;
  stop(): Promise<void>;
}

/** `rules` are Prometheus's alerting rules, and `routing` is the text of Alertmanager's configuration. */
export async function startAlerting(rules: object[], routing: string): Promise<Alerting> {
  if (!prometheus || !alertmanager) throw new Error("Prometheus or Alertmanager is missing");
  const folder = temporaryFolder();
  let exposed = "";
  const target = createServer((_request, response) => response.end(exposed));
  await once(target.listen(0, "127.0.0.1"), "listening");
  const [scraped, manager, server] = [(target.address() as AddressInfo).port, await freePort(), await freePort()].map(
    (port) => `127.0.0.1:${port}`,
  );
  const configuration = {
    global: { scrape_interval: "500ms", evaluation_interval: "500ms" },
    rule_files: [folder.write("rules.yml", stringify({ groups: [{ name: "test", rules }] }))],
    scrape_configs: [{ job_name: "test", static_configs: [{ targets: [scraped] }] }],
    alerting: { alertmanagers: [{ static_configs: [{ targets: [manager] }] }] },
  };
  const start = (program: string, name: string, address: string | undefined, text: string, flags: string[]) => {
    const args = [`--config.file=${folder.write(`${name}.yml`, text)}`, `--web.listen-address=${address}`, ...flags];
    const daemon = startDaemon("env", ["-C", dirname(program), program, ...args], folder.at(`${name}.log`));
    return { daemon, ready: daemon.until(async () => (await fetch(`http://${address}/-/ready`)).ok) };
  };
  const started = [
    // An empty address stops its gossip.
    start(alertmanager["prometheus-alertmanager"], "alertmanager", manager, routing, [
      `--storage.path=${folder.at("alerts")}`,
      "--cluster.listen-address=",
    ]),
    start(prometheus.prometheus, "prometheus", server, stringify(configuration), [
      `--storage.tsdb.path=${folder.at("series")}`,
      "--rules.alert.resend-delay=1s",
    ]),
  ];
  await Promise.all(started.map(({ ready }) => ready));
  return {
    expose(metrics) {
      exposed = metrics;
    },
    async stop() {
      await Promise.all(started.map(({ daemon }) => daemon.kill()));
      target.close().closeAllConnections();
      folder.remove();
    },
  };
}
