apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: the access holds until its time is up
spec:
  events:
    - event:
        source: approvals
        type: access.approved
        subject: req-17
        time: "2026-06-01T09:00:00Z"
        data: { user: on-call, namespace: shop, duration: 2h }
  at: "2026-06-01T10:59:00Z"
  expect:
    objects:
      - partial: true
        object:
          apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata: { name: access-req-17, namespace: shop }
          subjects: [{ kind: User, name: on-call }]
---
apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: it ends after eight hours, whatever the approval says
spec:
  events:
    - event:
        source: approvals
        type: access.approved
        subject: req-17
        time: "2026-06-01T09:00:00Z"
        data: { user: on-call, namespace: shop, duration: 100h }
  at: "2026-06-01T17:00:00Z"
  expect:
    objects: []
---
apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: a revocation ends it sooner
spec:
  events:
    - event:
        source: approvals
        type: access.approved
        subject: req-17
        time: "2026-06-01T09:00:00Z"
        data: { user: on-call, namespace: shop, duration: 2h }
    - event: { source: approvals, type: access.revoked, subject: req-17, time: "2026-06-01T09:05:00Z" }
  expect:
    actions: [Create, Delete]
    objects: []
