apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: one request makes two tenants, and the next takes one away
spec:
  events:
    - { webhook: default/portal, bodyFile: created.json }
    - webhook: default/portal
      body:
        changes:
          - { id: 3, type: tenant.deleted, at: "2026-06-02T09:00:00Z", tenant: { id: bolt } }
  expect:
    actions: [Create, Create, Delete]
    notifications:
      - { type: instance.ready, subject: acme }
      - { type: instance.withdrawn, subject: bolt }
    objects:
      - object: { apiVersion: v1, kind: Namespace, metadata: { name: tenant-acme } }
      - object:
          apiVersion: v1
          kind: ResourceQuota
          metadata: { name: plan, namespace: tenant-acme }
          spec: { hard: { pods: "50" } }
---
apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: a change without a tenant refuses the whole request
spec:
  events:
    - webhook: default/portal
      body:
        changes:
          - { id: 1, type: tenant.created, at: "2026-06-01T09:00:00Z", tenant: { id: acme, pods: 50 } }
          - { id: 2, type: tenant.created, at: "2026-06-01T09:00:00Z" }
  expect:
    errors: ['item 2: spec.event.subject: there is no key "tenant"']
    objects: []
