apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata: { name: both clusters get what Vault holds }
spec:
  given:
    - { apiVersion: v1, kind: Secret, metadata: { name: database }, stringData: { password: not-a-real-one } }
  expect:
    objects:
      - cluster: default/east
        partial: true
        object: &copy
          apiVersion: v1
          kind: Secret
          metadata: { name: database, namespace: shop }
          type: Opaque
          data: { password: bm90LWEtcmVhbC1vbmU= }
      - { cluster: default/west, partial: true, object: *copy }
---
apiVersion: fairlead.dev/v1alpha1
kind: RuleTest
metadata: { name: nothing is copied before Vault has been read }
spec:
  expect:
    objects: []
