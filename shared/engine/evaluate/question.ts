import { stampTime } from "../../helpers/stamp.ts";
import { Halt } from "../../model/halt.ts";
import type { Identity } from "../../model/identity.ts";
import type { DecisionInput, RoleType } from "../../model/role.ts";
import type { Revision } from "../catalog/revision.ts";
import { playsOneOf, subscriptionsOf } from "../catalog/roles.ts";
import { listSteady } from "../catalog/steady-rows.ts";
import type { Context } from "../context.ts";
import { targetReports } from "../deliver/read.ts";
import type { SecrecyRecord } from "../reader/secrecy.ts";
import type { Input, Instance, Member, StoredMessage } from "../store/records.ts";
import type { Stored } from "../store/table.ts";
import { instanceId, KEYS, PARTITIONS } from "../store/tables.ts";
import { unwrap } from "./children.ts";
import { inboxOf } from "./messages.ts";

/** One instance, as it is put to its rule. */
export interface Question {
  revision: Revision;
  rule: string;
  identity: Identity;
  input: Input | undefined;
  previous: Instance | undefined;
  /** In place of a group's stored members. */
  members?: Member[];
}

/** What a role has asked for beside its reads. */
export interface Consulted {
  /** A group's stored members, and the tombstones beside them. Undefined if it did not ask. */
  members: Instance[] | undefined;
  messages: Stored<StoredMessage>[];
}

/** What a role's `decide` is given. Whatever the role asks for through it is noted in `consulted`. */
export function inputFor(
  ctx: Context,
  question: Question,
  secrecy: SecrecyRecord,
  consulted: Consulted,
): DecisionInput<unknown, unknown, unknown> {
  const { rule, identity, input, previous } = question;
  return {
    identity,
    ...unwrap(input),
    receivedAt: input && stampTime(input.order.received),
    previous: previous?.wanted?.state ?? undefined,
    found: previous?.wanted?.kept === true,
    async inbox() {
      consulted.messages = await inboxOf(ctx, rule, instanceId(rule, identity));
      return consulted.messages.map(({ value }) => value.body);
    },
    async members<State>(...roles: RoleType<State>[]) {
      consulted.members = [];
      if (!question.members) consulted.members = await storedMembers(ctx, question);
      const members = (question.members ?? consulted.members).flatMap(({ identity: member, wanted }) =>
        wanted && playsOneOf(member, roles) ? [wanted] : [],
      );
      if (members.some(({ secret }) => secret)) secrecy.sawSecret = true;
      return members.map(({ state }) => state as State);
    },
    deliveries: async () => (previous ? targetReports(ctx, previous) : []),
  };
}

async function storedMembers(ctx: Context, { revision, rule, identity }: Question): Promise<Instance[]> {
  const { cluster } = identity;
  const known = revision.clusters.get(cluster);
  const source = subscriptionsOf(revision.rules.get(rule)).find(({ clusters }) => clusters.includes(cluster))?.source;
  for (const query of known && ctx.connections.canAsk(known) ? (source?.queries ?? []) : []) {
    const listing = await ctx.tables.listings.get(KEYS.listing({ rule, cluster, query }));
    if (listing?.value.revision === source?.revision) continue;
    throw new Halt("Wait", {
      code: "Listing",
      message: `waiting for a complete listing of ${query.kind} in ${cluster}`,
    });
  }
  const prefix = `${instanceId(rule, identity)}.`;
  return (await listSteady(ctx, ctx.tables.instances, PARTITIONS.instances(rule), prefix)).map(({ value }) => value);
}
