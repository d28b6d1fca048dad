# Every Namespace that has the label "team" takes traffic only from that team's namespaces.
apiVersion: fairlead.dev/v1alpha1
kind: Automation
metadata: { name: namespace-defaults }
spec:
  when:
    resource:
      apiVersion: v1
      kind: Namespace
      selector:
        matchExpressions: [{ key: team, operator: Exists }]
  clusters: { all: true }
  apply:
    - apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata:
        name: own-team-only
        namespace: ${{ resource.metadata.name }}
      spec:
        podSelector: {}
        ingress:
          - from:
              - namespaceSelector:
                  matchLabels:
                    team: ${{ resource.metadata.labels.team }}
