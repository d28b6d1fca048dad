# Directories are enough for "plan" and "test". A Helm release needs a real cluster: kubeconfig: { path: ./eu-1.kubeconfig }
apiVersion: fairlead.dev/v1alpha1
kind: FairleadCluster
metadata:
  name: eu-1
  labels: { region: eu, fairlead.dev/capacity: "2" }
spec:
  directory: ./out/eu-1
---
apiVersion: fairlead.dev/v1alpha1
kind: FairleadCluster
metadata:
  name: eu-2
  labels: { region: eu, fairlead.dev/capacity: "2" }
spec:
  directory: ./out/eu-2
---
apiVersion: fairlead.dev/v1alpha1
kind: FairleadCluster
metadata:
  name: us-1
  labels: { region: us, fairlead.dev/capacity: "50" }
spec:
  directory: ./out/us-1
