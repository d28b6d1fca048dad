// The JSON bodies of the operating routes.
import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import * as z from "zod";
import { EventError } from "../../model/event-check.ts";
import { isObject, type JsonObject, parseJson } from "../../model/json.ts";
import {
  type AdoptRequest,
  type ImportStep,
  MOST_LETTERS_A_STEP,
  OperationError,
  type PreviewRequest,
} from "../../model/operations.ts";

const MAX_BODY_MIB = 64;

export const limitBody: MiddlewareHandler = bodyLimit({
  maxSize: MAX_BODY_MIB * 1024 * 1024,
  onError: () => {
    throw new EventError("TooLarge", `the request has more than ${MAX_BODY_MIB} MiB`);
  },
});

export const importStepSchema: z.ZodType<ImportStep> = z.strictObject({
  action: z.enum(["check", "begin", "clear", "write"]),
  header: z.object({
    format: z.literal("fairlead-state"),
    version: z.int(),
    backup: z.string(),
    createdAt: z.string(),
    key: z.string(),
  }),
  page: z.string(),
  index: z.int(),
  replace: z.boolean().optional(),
  cursor: z.string().optional(),
});

export const adoptSchema: z.ZodType<AdoptRequest> = z.strictObject({
  rule: z.string().optional(),
  dryRun: z.boolean().optional(),
  cursor: z.string().optional(),
});

export const agentSchema = z.strictObject({ cluster: z.string().min(1).max(400) });
export const joinTokenSchema = agentSchema.extend({ ttlMs: z.int().positive() });

export const lettersSchema: z.ZodType<{ ids: string[]; listedAt?: number | undefined }> = z.strictObject({
  ids: z.array(z.string().max(100)).min(1).max(MOST_LETTERS_A_STEP),
  listedAt: z.number().optional(),
});

export const eventSchema: z.ZodType<JsonObject> = z.custom<JsonObject>(isObject, "must be an object");

export const previewSchema: z.ZodType<PreviewRequest> = z.strictObject({
  files: z.array(z.strictObject({ path: z.string(), text: z.string() })),
  add: z.boolean().default(false),
  linked: z.array(z.string()).optional(),
  asFiles: z.boolean().optional(),
  events: z.array(eventSchema).default([]),
  cluster: z.string().optional(),
});

export function parseBody<Body>(text: string, schema: z.ZodType<Body>): Body {
  let value: unknown;
  try {
    value = parseJson(text);
  } catch {
    throw new OperationError("Invalid", "the body is not JSON");
  }
  const { data, error } = schema.safeParse(value);
  if (error) throw new OperationError("Invalid", z.prettifyError(error).replace(/\s+/g, " "));
  return data;
}
