# A directory is enough for "plan" and "test". Only a real cluster is watched: kubeconfig: { path: ./my.kubeconfig }
apiVersion: fairlead.dev/v1alpha1
kind: FairleadCluster
metadata:
  name: local
  labels: { role: shared }
spec:
  directory: ./out/local
