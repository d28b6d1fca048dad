import { IncomingMessage } from "node:http";
import { CONNECT_PATH, RELAY_PATH } from "../protocol.ts";

/**
 * A server with an `upgrade` listener hands it every request that offers an upgrade, and Java's HTTP client offers h2c
 * with each event that it posts. With this class for its requests, the server treats those as ordinary ones.
 */
export class UpgradingOnlyForAgents extends IncomingMessage {
  declare offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && (this.method === "CONNECT" || this.url === CONNECT_PATH || this.url === RELAY_PATH);
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered;
  }
}
