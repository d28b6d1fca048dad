apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: an alert doubles the replicas, and its repeat changes nothing
spec:
  events:
    # This says what the cluster holds, which the patch reads as "live".
    - resource:
        { apiVersion: apps/v1, kind: Deployment, metadata: { name: worker, namespace: shop }, spec: { replicas: 3 } }
    - { webhook: default/alerts, bodyFile: firing.json }
    - { webhook: default/alerts, bodyFile: firing.json }
  expect:
    notifications:
      - { type: instance.ready, subject: 5f2b7c1d9e3a4b60 }
    objects:
      - object:
          { apiVersion: apps/v1, kind: Deployment, metadata: { name: worker, namespace: shop }, spec: { replicas: 6 } }
---
apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: a late "firing" does not undo its own "resolved"
spec:
  events:
    - resource:
        { apiVersion: apps/v1, kind: Deployment, metadata: { name: worker, namespace: shop }, spec: { replicas: 3 } }
    - { webhook: default/alerts, bodyFile: resolved.json }
    - { webhook: default/alerts, bodyFile: firing.json }
  expect:
    actions: [Delete, Skip]
    objects: []
