# Placeholders. Make a token with: openssl rand -hex 32
apiVersion: v1
kind: Secret
metadata: { name: alerts, namespace: default }
stringData:
  token: replace-this-token
---
apiVersion: v1
kind: Secret
metadata: { name: on-call, namespace: default }
stringData:
  url: https://slack.example.com/services/replace/this/address
