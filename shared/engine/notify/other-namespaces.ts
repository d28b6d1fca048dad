// A Notification hears of its own namespace, but a conflict or a dependency may be with a rule of any.

import type { NoticeData, NoticeReason } from "../../model/notification.ts";
import type { RuleKind } from "../../model/rule-kind.ts";
import { namespaceOfKey } from "./hearing.ts";

/** An object's key is not taken for that of a rule, since a rule's kind has a group, which an object's key names. */
const RULE_KEY = /(?<![\w./-])([A-Z]\w*)\/[\w.:/-]*\w/g;

/** The data without the names of the rules that are not of this namespace. */
export function withoutOthersRules(data: NoticeData, namespace: string, kinds: RuleKind[]): NoticeData {
  const isRuleKind = (name: string): boolean =>
    kinds.some(({ reads }) => reads.some(({ kind, apiVersion }) => kind === name && apiVersion.includes("/")));
  const shown = (key: string, kind: string): string =>
    isRuleKind(kind) && namespaceOfKey(key) !== namespace ? "a rule outside this namespace" : key;
  const told = (reason: NoticeReason | null): NoticeReason | null =>
    reason && { ...reason, message: reason.message.replace(RULE_KEY, shown) };
  const clusters = data.clusters.map((cluster) => ({ ...cluster, reason: told(cluster.reason) }));
  return { ...data, reason: told(data.reason), clusters };
}
