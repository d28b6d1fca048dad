apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: a login gives its user a Namespace, and a logout takes it away
spec:
  events:
    - event: { source: auth, type: example.session.login, subject: "1042" }
    - event: { source: auth, type: example.session.login, subject: "2077" }
    - event: { source: auth, type: example.session.logout, subject: "1042" }
  expect:
    actions: [Create, Create, Delete]
    objects:
      - cluster: local
        object: { apiVersion: v1, kind: Namespace, metadata: { name: user-2077 } }
