# Placeholders. Make each signing secret with: echo "whsec_$(openssl rand -base64 32)"
apiVersion: v1
kind: Secret
metadata: { name: portal, namespace: default }
stringData:
  signingSecret: whsec_cmVwbGFjZSB0aGlzIHBsYWNlaG9sZGVyIGtleSBub3c=
---
apiVersion: v1
kind: Secret
metadata: { name: portal-replies, namespace: default }
stringData:
  signingSecret: whsec_YW5kIHJlcGxhY2UgdGhpcyBzZWNvbmQga2V5IHRvbyE=
  url: https://portal.example.com/fairlead
