import { type Command, Option } from "commander";
import { isProtected } from "../../shared/adapters/agents/protocol.ts";
import { PARSERS } from "../../shared/system/settings.ts";
import { print } from "../output.ts";
import { carryOut, operationsOf, type RemoteOptions, remoteCommand } from "../remote.ts";
import { parsing } from "../settings.ts";

interface JoinOptions extends RemoteOptions {
  cluster: string;
  ttl: number;
  revoke?: boolean;
}

const DEFAULT_TTL = "24h";

export function addJoinToken(program: Command): void {
  remoteCommand(program, "join-token", "print a token with which a cluster's agent can register its key, once")
    .requiredOption("--cluster <namespace/name>", "the cluster that the token is for")
    .addOption(
      new Option("--ttl <duration>", "how long the token can be used")
        .default(PARSERS.duration(DEFAULT_TTL), DEFAULT_TTL)
        .argParser(parsing(PARSERS.duration)),
    )
    .addOption(
      new Option("--revoke", "end the cluster's key and token instead, and cut its connection").conflicts("ttl"),
    )
    .action(async (options: JoinOptions, command: Command) => {
      const { cluster, ttl, revoke, to } = options;
      if (revoke) return carryOut(options, (operations) => operations.revokeAgent(cluster));
      if (!isProtected(new URL(to)))
        command.error("error: a join token must not travel in the clear: --to needs https://, except for loopback");
      print(options, await operationsOf(options).joinToken(cluster, ttl), ({ token }) => [token]);
    });
}
