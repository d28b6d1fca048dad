apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata:
  name: only a team's Namespace gets the policy
spec:
  events:
    - resource: { apiVersion: v1, kind: Namespace, metadata: { name: checkout, labels: { team: payments } } }
    - resource: { apiVersion: v1, kind: Namespace, metadata: { name: scratch } }
  expect:
    objects:
      - object:
          apiVersion: networking.k8s.io/v1
          kind: NetworkPolicy
          metadata: { name: own-team-only, namespace: checkout }
          spec:
            podSelector: {}
            ingress: [{ from: [{ namespaceSelector: { matchLabels: { team: payments } } }] }]
