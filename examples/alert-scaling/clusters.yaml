# A directory is enough for "plan" and "test". For a real cluster: kubeconfig: { path: ./my.kubeconfig }
apiVersion: fairlead.dev/v1alpha1
kind: FairleadCluster
metadata:
  name: prod
  labels: { env: prod }
spec:
  directory: ./out/prod
