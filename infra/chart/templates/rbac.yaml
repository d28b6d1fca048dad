{{- if .Values.rbac.create }}
{{- $rbac := .Values.rbac }}
{{- $managing := and (eq .Values.mode "run") .Values.rules.management }}
{{- $sveltos := eq .Values.delivery "sveltos" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "fairlead.roleName" . }}
  labels: {{- include "fairlead.labels" . | nindent 4 }}
rules:
  {{- if $managing }}
  {{- range $_, $file := .Files.Glob "definitions/*.yaml" }}
  {{- $spec := (toString $file | fromYaml).spec }}
  - { apiGroups: [{{ $spec.group }}], resources: [{{ $spec.names.plural }}], verbs: [get, list, watch] }
  - { apiGroups: [{{ $spec.group }}], resources: [{{ $spec.names.plural }}/status], verbs: [patch] }
  {{- end }}
  - { apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get, list, watch] }
  - { apiGroups: [source.toolkit.fluxcd.io], resources: [gitrepositories, ocirepositories, buckets], verbs: [get, list, watch] }
  {{- /* Templates and kubeconfigs. */}}
  - { apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch] }
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get] }
  {{- /* The label with the cluster's version. */}}
  - { apiGroups: [lib.projectsveltos.io], resources: [sveltosclusters], verbs: [patch] }
  - { apiGroups: [""], resources: [events], verbs: [create] }
  {{- else if not .Values.agent.hub }}
  - { apiGroups: [""], resources: [secrets], resourceNames: [sveltos-nats], verbs: [get] }
  {{- end }}
  {{- if or $managing .Values.agent.hub }}
  {{- /* Who the cluster is. */}}
  - { apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get, list] }
  {{- end }}
  {{- if $sveltos }}
  - { apiGroups: [config.projectsveltos.io], resources: [clusterprofiles], verbs: [get, list, watch, create, patch, delete] }
  {{- end }}
  {{- if $rbac.adopt }}
  - { apiGroups: [config.projectsveltos.io], resources: [clusterprofiles], verbs: [get, list, patch, delete] }
  - { apiGroups: [lib.projectsveltos.io], resources: [eventtriggers], verbs: [patch] }
  {{- end }}
  {{- if $rbac.tenants }}
  - { apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate] }
  {{- end }}
  {{- /* Each rule kind's own, in a file that is named after its value. */}}
  {{- range $path, $file := .Files.Glob "rights/*.yaml" }}
  {{- if get $rbac (base $path | trimSuffix ".yaml") }}{{ toString $file | fromYamlArray | toYaml | nindent 2 }}{{ end }}
  {{- end }}
  {{- with $rbac.extraRules }}{{ toYaml . | nindent 2 }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "fairlead.roleName" . }}
  labels: {{- include "fairlead.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "fairlead.roleName" . | quote }} }
subjects: {{- include "fairlead.subjects" . | nindent 2 }}
{{- /* One Role for each namespace. */}}
{{- $roles := $rbac.namespaceRules | default dict | deepCopy }}
{{- if or $rbac.generators $rbac.adopt $sveltos }}
  {{- $rule := fromYaml `{ apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch, create, patch, delete] }` }}
  {{- $_ := set $roles "projectsveltos" (append (get $roles "projectsveltos" | default list) $rule) }}
{{- end }}
{{- if .Values.agent.hub }}
  {{- $rule := printf `{ apiGroups: [""], resources: [secrets], resourceNames: [%q], verbs: [get, patch] }` (include "fairlead.keySecret" .) | fromYaml }}
  {{- $_ := set $roles .Release.Namespace (append (get $roles .Release.Namespace | default list) $rule) }}
{{- end }}
{{- range $namespace, $rules := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "fairlead.roleName" $ }}
  namespace: {{ quote $namespace }}
  labels: {{- include "fairlead.labels" $ | nindent 4 }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "fairlead.roleName" $ }}
  namespace: {{ quote $namespace }}
  labels: {{- include "fairlead.labels" $ | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "fairlead.roleName" $ | quote }} }
subjects: {{- include "fairlead.subjects" $ | nindent 2 }}
{{- end }}
{{- end }}
