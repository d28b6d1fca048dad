# While a Prometheus alert fires, the Deployment that its labels name has twice its replicas.
# Slack is told when it has been scaled, and when it has been restored.
apiVersion: fairlead.dev/v1alpha1
kind: Webhook
metadata: { name: alerts }
spec:
  verify:
    secretRef: { name: alerts, key: token }
    bearer: {}
  preset: alertmanager
---
apiVersion: fairlead.dev/v1alpha1
kind: Automation
metadata:
  name: alert-scaling
  labels: { team: on-call }
spec:
  when:
    event:
      channel: hooks/default/alerts
      type: alertmanager.alert.firing
      if: ${{ event.data.labels.alertname == "QueueBacklog" }}
  until: { event: { channel: hooks/default/alerts, type: alertmanager.alert.resolved } }
  clusters: { matchLabels: { env: prod } }
  apply:
    - patch:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${{ event.data.labels.deployment }}
          namespace: ${{ event.data.labels.namespace }}
        spec:
          replicas: ${{ min(live.spec.replicas * 2, 20) }}
---
apiVersion: fairlead.dev/v1alpha1
kind: Notification
metadata: { name: on-call }
spec:
  rules: { matchLabels: { team: on-call } }
  types: [instance.ready, instance.failed, instance.stuck, instance.withdrawn]
  to:
    slack: { secretRef: { name: on-call } }
