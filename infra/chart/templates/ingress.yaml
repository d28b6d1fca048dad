{{- with .Values.ingress }}
{{- if .host }}
{{- /* /metrics takes no token, and only replicas need /agents/v1/relay, so the paths are listed one by one. */}}
{{- $paths := dict "/events" "Prefix" "/hooks" "Prefix" "/webhooks" "Prefix" "/webhook" "Exact" "/agents/v1/connect" "Exact" }}
{{- if .operate }}{{ $paths = merge $paths (dict "/" "Exact" "/api" "Prefix") }}{{ end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "fairlead.metadata" $ | nindent 2 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - { hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }} }
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- range $path, $type := $paths }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend:
              service: { name: {{ include "fairlead.name" $ }}, port: { name: http } }
          {{- end }}
{{- end }}
{{- end }}
