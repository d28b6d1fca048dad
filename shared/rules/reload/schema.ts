import * as z from "zod";
import { isLabelKey, labelSelectorSchema } from "../../match/label-schemas.ts";
import { durationSchema, secondOrMoreSchema } from "../../schema/duration.ts";

export const SOURCE_KINDS = ["ConfigMap", "Secret", "SecretProviderClass"] as const;
export const WORKLOAD_KINDS = ["Deployment", "StatefulSet", "DaemonSet", "Rollout", "Job", "CronJob"] as const;
export const STRATEGIES = ["env-vars", "annotations"] as const;

export type SourceKind = (typeof SOURCE_KINDS)[number];
export type WorkloadKind = (typeof WORKLOAD_KINDS)[number];
export type Strategy = (typeof STRATEGIES)[number];

const text = z.string().min(1, "must not be empty");
const namespaces = z.array(z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, "must be a namespace's name"));
const key = (standard: string): z.ZodDefault<z.ZodString> =>
  z.string().refine(isLabelKey, "must be an annotation's key, such as example.com/reload").default(standard);

const annotationsSchema = z.strictObject({
  auto: key("reloader.stakater.com/auto"),
  search: key("reloader.stakater.com/search"),
  match: key("reloader.stakater.com/match"),
  ignore: key("reloader.stakater.com/ignore"),
  pausePeriod: key("deployment.reloader.stakater.com/pause-period"),
  configMapAuto: key("configmap.reloader.stakater.com/auto"),
  configMapReload: key("configmap.reloader.stakater.com/reload"),
  configMapExclude: key("configmaps.exclude.reloader.stakater.com/reload"),
  secretAuto: key("secret.reloader.stakater.com/auto"),
  secretReload: key("secret.reloader.stakater.com/reload"),
  secretExclude: key("secrets.exclude.reloader.stakater.com/reload"),
  secretProviderClassAuto: key("secretproviderclass.reloader.stakater.com/auto"),
  secretProviderClassReload: key("secretproviderclass.reloader.stakater.com/reload"),
  secretProviderClassExclude: key("secretproviderclasses.exclude.reloader.stakater.com/reload"),
});

export const reloadSchema = z.strictObject({
  clusterSelector: labelSelectorSchema,
  namespaces: namespaces.default([]),
  ignoreNamespaces: namespaces.default([]),
  namespaceSelector: labelSelectorSchema.optional(),
  sourceSelector: labelSelectorSchema.optional(),
  sources: z.array(z.enum(SOURCE_KINDS)).min(1, "must not be empty").default(["ConfigMap", "Secret"]),
  workloads: z
    .array(z.enum(WORKLOAD_KINDS))
    .min(1, "must not be empty")
    .default(["Deployment", "StatefulSet", "DaemonSet"]),
  autoReloadAll: z.boolean().default(false),
  strategy: z.enum(STRATEGIES).default("env-vars"),
  onCreate: z.boolean().default(false),
  onDelete: z.boolean().default(false),
  trackKeys: z.boolean().default(false),
  debounce: durationSchema.default("2s"),
  windows: z
    .array(z.strictObject({ schedule: text, duration: secondOrMoreSchema, timeZone: text.default("UTC") }))
    .default([]),
  maxConcurrentClusters: z.int().min(1, "must be at least 1; leave it out for no limit").optional(),
  rolloutTimeout: secondOrMoreSchema.default("10m"),
  notifyOnly: z.boolean().default(false),
  alert: z
    .strictObject({
      secretRef: z.strictObject({ name: text, key: text.default("url") }),
      sink: z.enum(["text", "slack", "teams", "gchat"]).default("text"),
      prefix: text.optional(),
    })
    .optional(),
  annotations: annotationsSchema.prefault({}),
});

export type ReloadSpec = z.infer<typeof reloadSchema>;
