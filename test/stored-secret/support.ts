import type { Fairlead } from "../support/fairlead.ts";

export const storedSecret = (name: string, spec: object, metadata: object = {}) => ({
  apiVersion: "fairlead.dev/v1alpha1",
  kind: "StoredSecret",
  metadata: { name, namespace: "default", ...metadata },
  spec: { refresh: "1s", ...spec },
});

/** What `status` says is wrong with a StoredSecret, or "". */
export async function troubleOf({ api }: Pick<Fairlead, "api">, name: string): Promise<string> {
  const { rules } = await api.status();
  const reason = rules.find(({ rule }) => rule === `StoredSecret/default/${name}`)?.troubles[0]?.reason;
  return reason ? `${reason.code}: ${reason.message}` : "";
}
