import type { Command } from "commander";
import { carryOut, type RemoteOptions, remoteCommand } from "../remote.ts";

export function addApprove(program: Command): void {
  remoteCommand(
    program,
    "approve",
    "let a catalog change go ahead that removes a rule, empties instances or deletes many objects; or else let instances move to other clusters",
  )
    .option("--rule <name>", "only the change to this rule")
    .action((options: RemoteOptions & { rule?: string }) =>
      carryOut(options, (operations) => operations.approve({ rule: options.rule })),
    );
}
