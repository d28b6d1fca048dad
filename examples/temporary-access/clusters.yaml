# A directory stands in for the cluster. For a real one, write: kubeconfig: { path: ./my.kubeconfig }
apiVersion: fairlead.dev/v1alpha1
kind: FairleadCluster
metadata:
  name: prod
  labels: { env: prod }
spec:
  directory: ./out/prod
