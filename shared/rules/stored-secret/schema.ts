import * as z from "zod";
import { secondOrMoreSchema } from "../../schema/duration.ts";

/** What Kubernetes takes as a key of a Secret. */
export const SECRET_KEY = /^(?!\.$|\.\.)[-._a-zA-Z0-9]{1,253}$/;

const text = z.string().min(1, "must not be empty");
const withSecretRef = z.strictObject({ secretRef: z.strictObject({ name: text }) });

const hasOne = (...fields: unknown[]): boolean => fields.filter((field) => field !== undefined).length === 1;

const secretsManager = z.strictObject({
  name: z.string().refine((name) => /^[\w/+=.@:!-]{1,2048}$/.test(name), "must be a secret's name or ARN"),
  region: z
    .string()
    .refine((region) => /^[a-z]+(-[a-z]+)+-\d+$/.test(region), "must be a region, such as eu-west-1")
    .optional(),
});

const vault = z.strictObject({
  address: z
    .string()
    .refine(
      (address) => /^https?:\/\/[^\s@?#\\]+$/.test(address) && URL.canParse(address),
      "must be an http or https URL without a user or a query, such as https://vault.example.com:8200",
    ),
  path: z
    .string()
    .refine(
      (path) => path.split("/").every((part) => !["", ".", ".."].includes(part)),
      'must be a path such as secret/data/NAME, without a slash at either end, "." or ".."',
    )
    .refine((path) => !/^(auth|sys)\//.test(path), "must be in a KV engine, such as secret/data/NAME"),
  auth: z
    .strictObject({
      kubernetes: z.strictObject({ role: text }).optional(),
      appRole: withSecretRef.optional(),
      token: withSecretRef.optional(),
    })
    .refine(
      ({ kubernetes, appRole, token }) => hasOne(kubernetes, appRole, token),
      "needs exactly one of kubernetes, appRole and token",
    ),
});

export const storedSecretSchema = z
  .strictObject({
    type: text.default("Opaque"),
    refresh: secondOrMoreSchema.default("5m"),
    secretsManager: secretsManager.optional(),
    vault: vault.optional(),
    key: z
      .string()
      .refine((key) => SECRET_KEY.test(key), 'must be letters, digits, "-", "_" and "."')
      .optional(),
  })
  .refine((spec) => hasOne(spec.secretsManager, spec.vault), "needs exactly one of secretsManager and vault");

export type Spec = z.infer<typeof storedSecretSchema>;
export type SecretsManagerSpec = z.infer<typeof secretsManager>;
export type VaultSpec = z.infer<typeof vault>;
