import { formatSelector, sampleLabels } from "../match/labels.ts";
import type { Document, Report } from "../model/document.ts";
import type { Reason } from "../model/problem.ts";
import type { Requirement } from "../model/selector.ts";

/** Warns of a selector that finds no cluster, with one to paste. */
export function reportNoCluster(document: Document, field: string, selector: Requirement[], report: Report): Reason {
  const location = document.locateKey(["spec", field]);
  if (selector.length === 0) {
    const message = `${field} is empty, and an empty selector finds no cluster`;
    report.warn("NoCluster", location, message);
    return { code: "NoCluster", message };
  }
  const message = `${field} (${formatSelector(selector)}) finds no cluster`;
  report.warn("NoCluster", location, `${message}. This one would do:\n${sampleCluster(selector, "default")}`);
  return { code: "NoCluster", message };
}

/** A document to paste, of a cluster that the selector finds. */
export function sampleCluster(selector: Requirement[], namespace: string, named?: string): string {
  const labels = sampleLabels(selector);
  const fromLabels = Object.values(labels)
    .join("-")
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-");
  const name = named ?? (fromLabels || "local");
  return [
    "---",
    "apiVersion: fairlead.dev/v1alpha1",
    "kind: FairleadCluster",
    `metadata: { name: "${name}", namespace: ${namespace}, labels: ${JSON.stringify(labels)} }`,
    `spec: { directory: ./out/${name} }`,
  ].join("\n");
}
