{{- if .Values.agent.hub }}
{{- /* The agent fills it in. Since it exists, the agent needs no right to create Secrets, which no name can narrow. */}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "fairlead.keySecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fairlead.labels" . | nindent 4 }}
{{- end }}
