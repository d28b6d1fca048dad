import * as z from "zod";
import type { JsonObject } from "../../shared/model/json.ts";
import { NOTICE_TYPES } from "../../shared/model/notification.ts";
import { A_PLAN_TIME, planTimeOf } from "../plan-time.ts";

const object = z.custom<JsonObject>((value) => typeof value === "object" && !Array.isArray(value), "must be a map");
const text = z.string().optional();

const step = z
  .strictObject({
    event: object.optional(),
    resource: object.optional(),
    eventFile: text,
    resourceFile: text,
    webhook: text,
    body: z.unknown().optional(),
    bodyFile: text,
    headers: z.record(z.string(), z.string()).optional(),
    deleted: z.boolean().optional(),
    cluster: text,
    channel: text,
  })
  .refine(
    ({ event, resource, eventFile, resourceFile, webhook }) =>
      [event, resource, eventFile, resourceFile, webhook].filter(Boolean).length === 1,
    "needs exactly one of event, resource, eventFile, resourceFile and webhook",
  )
  .refine(
    ({ webhook, body, bodyFile }) => !webhook || (body === undefined) !== (bodyFile === undefined),
    "a webhook needs exactly one of body and bodyFile",
  )
  .refine(
    ({ webhook, body, bodyFile, headers }) => webhook || (body ?? bodyFile ?? headers) === undefined,
    'body, bodyFile and headers need "webhook: NAMESPACE/NAME"',
  )
  .refine(
    ({ webhook, cluster, channel }) => !webhook || !(cluster ?? channel),
    "a Webhook's events take neither a cluster nor a channel",
  )
  .refine(
    ({ deleted, resource, resourceFile }) => !deleted || resource || resourceFile,
    "only a resource can be deleted",
  );

export const ruleTestSchema = z.strictObject({
  rules: z.array(z.string()).default(["."]),
  given: z.array(object).default([]),
  events: z.array(step).default([]),
  at: z
    .string()
    .refine((time) => planTimeOf(time) !== undefined, `must be ${A_PLAN_TIME}`)
    .optional(),
  generated: z.record(z.string(), z.string()).optional(),
  expect: z.strictObject({
    objects: z.array(z.strictObject({ cluster: text, partial: z.boolean().default(false), object })),
    actions: z.array(z.enum(["Create", "Delete", "Skip", "Wait", "Fail"])).optional(),
    notifications: z
      .array(z.strictObject({ type: z.enum(NOTICE_TYPES), subject: z.string(), notification: text }))
      .optional(),
    errors: z.array(z.string().min(1, "must not be empty")).default([]),
  }),
});

export type RuleTest = z.infer<typeof ruleTestSchema>;
