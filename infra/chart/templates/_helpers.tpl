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

{{/* Where the state is: `disk`, `database` or `aws`. An agent that has a hub has none, and gives `hub`. */}}
{{- define "fairlead.state" -}}
{{- if .Values.agent.hub }}hub
{{- else if (.Values.database).existingSecret }}database
{{- else if .Values.aws.table }}aws
{{- else }}disk
{{- end -}}
{{- end -}}

{{- define "fairlead.keySecret" -}}
{{- include "fairlead.name" . }}-key
{{- end -}}
