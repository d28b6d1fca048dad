// What has `sweep` poll the repository of rules, and post the statuses of its commits.

import type { CloudEvent } from "../../model/event.ts";
import { repositoryKey } from "../../model/git.ts";
import { textAt } from "../../model/json.ts";
import type { RulesRepository } from "../../model/rules-repository.ts";
import { GIT_PUSHED } from "../../model/webhooks.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Context } from "../context.ts";
import { isSameLocation } from "../store/repository.ts";
import { addTask } from "../sweep/tasks.ts";

/** This process's way to the repository, unless the catalog follows another, as it may during a rolling update. */
export function followedBy({ rulesRepository }: Context, { revision }: Catalog): RulesRepository | undefined {
  return isSameLocation(rulesRepository?.location, revision.source.git?.location) ? rulesRepository : undefined;
}

export function askForPoll(ctx: Context): Promise<void> {
  return addTask(ctx, "poll-rules", { type: "poll-rules" });
}

export function askForMarks(ctx: Context): Promise<void> {
  return addTask(ctx, "mark-commits", { type: "mark-commits" });
}

/** For each new catalog. An approval changes a commit's status, and an import empties the table of tasks. */
export async function tendRepository(ctx: Context, { revision }: Catalog): Promise<void> {
  if (!revision.source.git) return;
  const since = ctx.now();
  await ctx.tables.tasks.swap(undefined, { id: "poll-rules", type: "poll-rules", since }, { dueAt: since });
  await askForMarks(ctx);
}

/**
 * A push is only a hint, since the poll asks the repository itself. So the host's name is not compared: fairlead may know
 * the host by another one than its webhooks give.
 */
export async function pollIfPushed(ctx: Context, { revision }: Catalog, event: CloudEvent): Promise<void> {
  const location = event.type === GIT_PUSHED && revision.source.git?.location;
  if (!location || ![event.subject, textAt(event, "data", "ref")].includes(location.ref)) return;
  const ownerAndName = (key = ""): string => key.split("/").slice(1).slice(-2).join("/");
  if (ownerAndName(event.source.slice("//".length)) === ownerAndName(repositoryKey(location.url)))
    await askForPoll(ctx);
}
