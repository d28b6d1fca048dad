import { describeReason } from "../../model/problem.ts";
import type { Context } from "../context.ts";
import { notificationsFor } from "../notify/hearing.ts";
import { tell } from "../notify/outbox.ts";
import { lastPoll } from "./standing.ts";

const TOPIC = "commit";

/** Tells Notifications of a rejected commit, which keeps the edits of every namespace from taking effect. */
export async function announceRejection(ctx: Context): Promise<void> {
  const catalog = ctx.catalogs.latest;
  if (!catalog) return;
  for (const notification of notificationsFor(catalog, "catalog.rejected")) {
    await tell(ctx, notification, TOPIC, async (last) => {
      const { commit = "", problems: [first] = [] } = (await lastPoll(ctx, catalog))?.rejected ?? {};
      const fact = { version: commit, isPast: false, subject: `${TOPIC} ${commit}` };
      const data = { rule: null, event: null, reason: null, clusters: [] };
      if (!first) return last && { ...fact, type: "mended", data };
      // The error may quote the rules of other namespaces.
      const isTold = notification.isInFiles || notification.namespace === "default";
      const reason = { code: "Rejected", message: isTold ? describeReason(first) : "the commit has errors" };
      return { ...fact, type: "catalog.rejected", data: { ...data, reason } };
    });
  }
}
