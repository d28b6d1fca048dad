# `run` is the whole system. `agent` watches one cluster, and listens to its NATS, for a system on AWS.
mode: run

# Build it from the Dockerfile. A digest wins over a tag, and the tag is by default the chart's appVersion.
image:
  repository: ""
  tag: ""
  digest: ""
  pullSecrets: []

# A Secret of yours, with the keys publish-token, operate-token and store-key. To take webhooks, add the key
# webhook-secrets, with lines such as github=SECRET.
existingSecret: fairlead

# Goes into every ownership mark and into the names of NATS consumers. Never change it.
installation: fairlead
# `direct`, or `sveltos` to write ClusterProfiles for the Sveltos addon controller.
delivery: direct
dryRun: false
# Where the Notifications of this cluster may send, by namespace: { shop: ["https://hooks.slack.com/services/*"] }
allowNotify: {}
# What the StoredSecrets of this cluster may name, by namespace: { shop: ["https://vault.example.com", secret/data/shop/*] }
allowStoredSecret: {}
# Further flags, without their dashes: { log-level: debug, max-deletions: 20 }
settings: {}

rules:
  # Read rules, templates and clusters from the objects of this cluster.
  management: true
  # A ConfigMap whose keys are rule files.
  configMap: ""

# The state, unless it is on AWS. The claim outlives the release.
persistence:
  size: 5Gi
  storageClass: ""
  existingClaim: ""

# With a table, the state is in DynamoDB and SQS. The agent needs that, and so does more than one replica.
aws:
  region: ""
  table: ""
  eventsQueue: ""
  deliveriesQueue: ""
  inboxQueue: ""
  # In place of the Secret's store-key.
  storeKeySecret: ""
replicas: 1

agent:
  # This cluster's NAMESPACE/NAME in the catalog.
  cluster: ""

crds:
  # Installs those that the cluster lacks, and upgrades those that this release installed. None is ever deleted.
  install: true
  # For `helm template` and Argo CD, which cannot see who installed a CRD: the API groups to render even so.
  ownGroups: []

rbac:
  create: true
  # Write ConfigMaps and Secrets in the namespace projectsveltos, which must exist. `delivery: sveltos` implies it.
  generators: false
  # For `fairlead adopt`: change and delete ClusterProfiles, and change EventTriggers. It implies `generators`.
  adopt: false
  # Impersonate any ServiceAccount.
  tenants: false
  # For ClusterBootstrapConfig: run Jobs in any namespace, and change cluster objects.
  bootstrap: false
  # For a Reload that selects this very cluster: change any Deployment, StatefulSet and DaemonSet.
  reload: false
  # For ImageUpdater: read and change any Argo CD Application, and read Secrets.
  imageUpdates: false
  # Whatever your rules watch, read or deploy in this cluster, as rules of a ClusterRole.
  extraRules: []

serviceAccount:
  annotations: {}

resources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 1Gi }

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
