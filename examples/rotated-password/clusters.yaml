# Two folders stand in for clusters.
apiVersion: fairlead.dev/v1alpha1
kind: FairleadCluster
metadata: { name: east, namespace: default, labels: { environment: prod } }
spec: { directory: ./out/east }
---
apiVersion: fairlead.dev/v1alpha1
kind: FairleadCluster
metadata: { name: west, namespace: default, labels: { environment: prod } }
spec: { directory: ./out/west }
