# A password lives in Vault. Every production cluster gets a copy, and the workloads that use it restart when it changes.
apiVersion: fairlead.dev/v1alpha1
kind: StoredSecret
metadata: { name: database, namespace: default }
spec:
  refresh: 1m
  vault:
    address: https://vault.example.com:8200
    path: secret/data/shop/database
    auth: { kubernetes: { role: fairlead } }
---
apiVersion: capi.weave.works/v1alpha1
kind: SecretSync
metadata: { name: database, namespace: default }
spec:
  clusterSelector: { matchLabels: { environment: prod } }
  secretRef: { name: database }
  targetNamespace: shop
---
apiVersion: fairlead.dev/v1alpha1
kind: Reload
metadata: { name: shop, namespace: default }
spec:
  clusterSelector: { matchLabels: { environment: prod } }
  namespaces: [shop]
