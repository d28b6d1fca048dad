apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: at night, only the development namespace is at 0
spec:
  events:
    - resource: { apiVersion: v1, kind: Namespace, metadata: { name: shop-dev, labels: { env: dev } } }
    - resource: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
    - resource:
        { apiVersion: apps/v1, kind: Deployment, metadata: { name: web, namespace: shop-dev }, spec: { replicas: 2 } }
    - resource:
        { apiVersion: apps/v1, kind: Deployment, metadata: { name: web, namespace: shop }, spec: { replicas: 9 } }
  at: "2026-06-01T20:00:00+02:00"
  expect:
    objects:
      - object:
          { apiVersion: apps/v1, kind: Deployment, metadata: { name: web, namespace: shop-dev }, spec: { replicas: 0 } }
---
apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: in the morning, nothing is patched
spec:
  events:
    - resource: { apiVersion: v1, kind: Namespace, metadata: { name: shop-dev, labels: { env: dev } } }
    - resource: { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
    - resource:
        { apiVersion: apps/v1, kind: Deployment, metadata: { name: web, namespace: shop-dev }, spec: { replicas: 2 } }
    - resource:
        { apiVersion: apps/v1, kind: Deployment, metadata: { name: web, namespace: shop }, spec: { replicas: 9 } }
  at: "2026-06-02T07:00:00+02:00"
  expect:
    objects: []
