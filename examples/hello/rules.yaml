apiVersion: fairlead.dev/v1alpha1
kind: Automation
metadata: { name: user-namespace }
spec:
  when: { event: { type: example.session.login } }
  until: { event: { type: example.session.logout } }
  clusters: { matchLabels: { role: sandbox } }
  apply:
    - apiVersion: v1
      kind: Namespace
      metadata:
        name: user-${{ event.subject }}
