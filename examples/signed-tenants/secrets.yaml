# Placeholders. Make a signing secret with: echo "whsec_$(openssl rand -base64 32)"
apiVersion: v1
kind: Secret
metadata: { name: portal, namespace: default }
stringData:
  signingSecret: whsec_cmVwbGFjZSB0aGlzIHBsYWNlaG9sZGVyIGtleSBub3c=
  url: https://portal.example.com/fairlead
