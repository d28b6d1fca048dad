# Placeholders. Make a token with: openssl rand -hex 32
apiVersion: v1
kind: Secret
metadata: { name: alerts, namespace: default }
stringData:
  token: replace-this-token
