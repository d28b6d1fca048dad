apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: an alert doubles the replicas and starts a Job
spec:
  events:
    # This says what the cluster holds, which the patch reads as "live".
    - resource:
        { apiVersion: apps/v1, kind: Deployment, metadata: { name: web, namespace: shop }, spec: { replicas: 3 } }
    - event:
        source: alerts
        type: alert.firing
        subject: high-latency
        data: { deployment: web, namespace: shop, startsAt: "2026-06-01T09:00:00Z" }
  expect:
    objects:
      - object:
          { apiVersion: apps/v1, kind: Deployment, metadata: { name: web, namespace: shop }, spec: { replicas: 6 } }
      - partial: true
        object: { apiVersion: batch/v1, kind: Job, metadata: { name: diagnose-e5ef40808c, namespace: shop } }
