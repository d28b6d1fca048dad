# The Deployments of development namespaces are at 0 through the night, and return to their own counts in the morning.
apiVersion: fairlead.dev/v1alpha1
kind: Automation
metadata: { name: office-hours }
spec:
  when:
    resource:
      apiVersion: apps/v1
      kind: Deployment
      namespaceSelector: { matchLabels: { env: dev } }
  during: { start: "0 20 * * *", end: "0 7 * * *", timeZone: Europe/Berlin }
  clusters: { all: true }
  apply:
    - patch:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${{ resource.metadata.name }}
          namespace: ${{ resource.metadata.namespace }}
        spec: { replicas: 0 }
