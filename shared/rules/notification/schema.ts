import * as z from "zod";
import { labelSelectorSchema } from "../../match/label-schemas.ts";
import { NOTICE_TYPES } from "../../model/notification.ts";
import { isQueueUrl } from "../../model/sqs-url.ts";
import { secondOrMoreSchema } from "../../schema/duration.ts";

const inSecret = z.strictObject({ secretRef: z.strictObject({ name: z.string().min(1, "must not be empty") }) });

const queueUrl = z
  .string()
  .refine(isQueueUrl, "must be a queue's URL, such as https://sqs.eu-west-1.amazonaws.com/123456789012/tenants");

export const notificationSchema = z.strictObject({
  rules: labelSelectorSchema.optional(),
  types: z
    .array(z.enum(NOTICE_TYPES))
    .min(1, "must not be empty; leave it out for every type")
    .default([...NOTICE_TYPES]),
  stuckAfter: secondOrMoreSchema.default("10m"),
  to: z
    .strictObject({
      cloudEvents: inSecret.optional(),
      slack: inSecret.optional(),
      sqs: z.strictObject({ queueUrl }).optional(),
    })
    .refine((to) => Object.keys(to).length === 1, "needs exactly one of cloudEvents, slack and sqs"),
});

export type NotificationSpec = z.infer<typeof notificationSchema>;
