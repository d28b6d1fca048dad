// Factories for Notifications and their Secrets.

export const notification = (spec: object = {}, name = "tell", namespace = "default") => ({
  apiVersion: "fairlead.dev/v1alpha1",
  kind: "Notification",
  metadata: { name, namespace },
  spec: { to: { cloudEvents: { secretRef: { name } } }, ...spec },
});

export const address = (
  name = "tell",
  stringData: object = { url: `https://${name}.test/` },
  namespace = "default",
) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, namespace },
  stringData,
});
