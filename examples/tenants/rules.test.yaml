apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: a deleted tenant keeps its quota, its password and its release for a week
spec:
  generated: { database: pinned-for-the-test }
  events:
    - event:
        {
          source: portal,
          type: tenant.created,
          subject: acme,
          time: "2026-06-01T09:00:00Z",
          data: { region: us, plan: pro },
        }
    - event: { source: portal, type: tenant.deleted, subject: acme, time: "2026-06-02T09:00:00Z" }
  at: "2026-06-09T08:59:59Z"
  expect:
    objects:
      - cluster: us-1
        object: { apiVersion: v1, kind: Namespace, metadata: { name: tenant-acme } }
      - object:
          apiVersion: v1
          kind: ResourceQuota
          metadata: { name: plan, namespace: tenant-acme }
          spec: { hard: { pods: "50", requests.memory: 32Gi } }
      - object:
          apiVersion: v1
          kind: Secret
          metadata: { name: database, namespace: tenant-acme }
          stringData: { password: pinned-for-the-test }
      - partial: true
        object:
          apiVersion: helm.sh/v1
          kind: Release
          metadata: { name: shop, namespace: tenant-acme }
          spec: { values: { tenant: acme, database: { password: pinned-for-the-test } } }
---
apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: after that week nothing is left
spec:
  events:
    - event: { source: portal, type: tenant.created, subject: acme, time: "2026-06-01T09:00:00Z", data: { region: us } }
    - event: { source: portal, type: tenant.deleted, subject: acme, time: "2026-06-02T09:00:00Z" }
  at: "2026-06-09T09:00:00Z"
  expect:
    objects: []
---
apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: a tenant of a region without a cluster waits, and one with an unknown plan fails
spec:
  events:
    - event: { source: portal, type: tenant.created, subject: acme, data: { region: apac } }
    - event: { source: portal, type: tenant.created, subject: bolt, data: { region: eu, plan: gold } }
  expect:
    actions: [Wait, Fail]
    errors: ["(region=apac) finds no cluster", gold]
    objects: []
