{{- define "fairlead.name" -}}
{{- contains "fairlead" .Release.Name | ternary .Release.Name (print .Release.Name "-fairlead") -}}
{{- end -}}

{{/* Releases of one name in two namespaces must not share a role. */}}
{{- define "fairlead.roleName" -}}
{{- include "fairlead.name" . }}:{{ .Release.Namespace -}}
{{- end -}}

{{/* A Deployment's selector is immutable, so any change here breaks every upgrade. */}}
{{- define "fairlead.selector" -}}
app.kubernetes.io/name: fairlead
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "fairlead.labels" -}}
{{ include "fairlead.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{- define "fairlead.metadata" -}}
name: {{ include "fairlead.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "fairlead.labels" . | nindent 2 }}
{{- end -}}

{{- define "fairlead.subjects" -}}
- kind: ServiceAccount
  name: {{ include "fairlead.name" . }}
  namespace: {{ .Release.Namespace | quote }}
{{- end -}}

{{- define "fairlead.image" -}}
{{- $image := .Values.image -}}
{{- required "Set image.repository to the image that you built from the Dockerfile." $image.repository -}}
{{- if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end -}}
{{- end -}}

{{- define "fairlead.args" -}}
{{- $flags := dict "installation" .Values.installation -}}
- {{ .Values.mode }}
{{- if eq .Values.mode "agent" }}
  {{- $_ := required "The agent needs aws.table and the two queues." .Values.aws.table }}
  {{- $_ := set $flags "cluster" (required "Set agent.cluster to this cluster's NAMESPACE/NAME." .Values.agent.cluster) }}
{{- else }}
  {{- if not (or .Values.rules.management .Values.rules.configMap) }}
    {{- fail "There are no rules: set rules.management or rules.configMap." }}
  {{- end }}
  {{- $_ := set $flags "listen" ":8080" }}
  {{- if .Values.rules.configMap }}{{ $_ := set $flags "rules" "/etc/fairlead/rules" }}{{ end }}
  {{- if ne .Values.delivery "direct" }}{{ $_ := set $flags "delivery" .Values.delivery }}{{ end }}
  {{- if .Values.rules.management }}
- --management-in-cluster
  {{- end }}
  {{- range $namespace, $patterns := .Values.allowNotify }}
    {{- range $patterns }}
- {{ printf "--allow-notify=%s=%s" $namespace . | quote }}
    {{- end }}
  {{- end }}
  {{- range $namespace, $patterns := .Values.allowStoredSecret }}
    {{- range $patterns }}
- {{ printf "--allow-stored-secret=%s=%s" $namespace . | quote }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if .Values.dryRun }}
  {{- if eq .Values.mode "agent" }}{{ fail "The agent has no dry run." }}{{ end }}
- --dry-run
{{- end }}
{{- if .Values.aws.table }}
  {{- range $name, $value := omit .Values.aws "region" }}
    {{- if $value }}{{ $_ := set $flags (kebabcase $name) $value }}{{ end }}
  {{- end }}
{{- else }}
  {{- $_ := set $flags "state" "/var/lib/fairlead/state" }}
{{- end }}
{{- range $name, $value := mergeOverwrite $flags .Values.settings }}
{{- /* As a float, a million would print as 1e+06. */}}
- {{ printf "--%s=%v" $name (kindIs "float64" $value | ternary (int64 $value) $value) | quote }}
{{- end }}
{{- end -}}
