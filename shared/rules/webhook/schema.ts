import { z } from "zod";

const nonEmpty = z.string().min(1, "must not be empty");
const noFields = z.strictObject({});

const hmac = z.strictObject({
  header: z.string().regex(/^[\w-]+$/, "must be the name of a header, such as X-Signature"),
  algorithm: z.enum(["sha1", "sha256", "sha512"]).default("sha256"),
  encoding: z.enum(["hex", "base64"]).default("hex"),
  prefix: z.string().default(""),
});

const verify = z.strictObject({
  secretRef: z.strictObject({ name: nonEmpty, key: nonEmpty.default("secret") }),
  hmac: hmac.optional(),
  bearer: noFields.optional(),
  standardWebhooks: noFields.optional(),
  stripe: noFields.optional(),
});

const event = z.strictObject({
  type: nonEmpty,
  source: nonEmpty.optional(),
  subject: nonEmpty.optional(),
  id: nonEmpty.optional(),
  time: nonEmpty.optional(),
  sequence: nonEmpty.optional(),
  data: z.unknown().optional(),
  if: z.unknown().meta({ description: "An expression that gives true or false." }).optional(),
});

export const webhookSchema = z.strictObject({
  verify,
  preset: z.enum(["alertmanager"]).optional(),
  each: nonEmpty.meta({ description: "An expression that gives a list. Each item makes one event." }).optional(),
  event: event.optional(),
});

export type Spec = z.infer<typeof webhookSchema>;
export type Hmac = z.infer<typeof hmac>;
