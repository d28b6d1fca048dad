import type { RuleKind } from "../model/rule-kind.ts";
import type { KindCounter } from "../model/telemetry.ts";
import { automationKind } from "../rules/automation/kind.ts";
import { bootstrapKind } from "../rules/bootstrap/kind.ts";
import { branchEnvironmentKind } from "../rules/branch-environment/kind.ts";
import { eventTriggerKind } from "../rules/event-trigger/kind.ts";
import { imageUpdateKind } from "../rules/image-update/kind.ts";
import { notificationKind } from "../rules/notification/kind.ts";
import { reloadKind } from "../rules/reload/kind.ts";
import { reloadDelivered } from "../rules/reload/rule.ts";
import { secretSyncKind } from "../rules/secret-sync/kind.ts";
import { storedSecretKind } from "../rules/stored-secret/kind.ts";
import { webhookKind } from "../rules/webhook/kind.ts";

export const KINDS: RuleKind[] = [
  eventTriggerKind(reloadDelivered),
  secretSyncKind,
  bootstrapKind,
  reloadKind,
  branchEnvironmentKind,
  imageUpdateKind,
  automationKind,
  notificationKind,
  storedSecretKind,
  webhookKind,
];

export const KIND_COUNTERS: KindCounter[] = KINDS.flatMap(({ counters = [] }) => counters);
