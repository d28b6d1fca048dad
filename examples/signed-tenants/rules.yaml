# A portal posts signed JSON when tenants come and go. Each tenant gets a Namespace and a quota,
# and the portal is told, signed, when a tenant is ready, has failed or is gone.
apiVersion: fairlead.dev/v1alpha1
kind: Webhook
metadata: { name: portal }
spec:
  verify:
    secretRef: { name: portal, key: signingSecret }
    standardWebhooks: {}
  each: ${{ body.changes }}
  event:
    id: ${{ item.id }}
    type: ${{ item.type }}
    subject: ${{ item.tenant.id }}
    time: ${{ item.at }}
    data: ${{ item.tenant }}
---
apiVersion: fairlead.dev/v1alpha1
kind: Automation
metadata:
  name: signed-tenants
  labels: { team: portal }
spec:
  when: { event: { channel: hooks/default/portal, type: tenant.created } }
  until: { event: { channel: hooks/default/portal, type: tenant.deleted } }
  clusters: { matchLabels: { env: prod } }
  vars:
    namespace: ${{ dnsName("tenant-" + key) }}
  apply:
    - apiVersion: v1
      kind: Namespace
      metadata:
        name: ${{ vars.namespace }}
    - apiVersion: v1
      kind: ResourceQuota
      metadata:
        name: plan
        namespace: ${{ vars.namespace }}
      spec:
        hard:
          pods: ${{ string(event.data.pods) }}
  outputs:
    namespace: ${{ vars.namespace }}
---
apiVersion: fairlead.dev/v1alpha1
kind: Notification
metadata: { name: portal-replies }
spec:
  rules: { matchLabels: { team: portal } }
  types: [instance.ready, instance.failed, instance.withdrawn]
  to:
    cloudEvents: { secretRef: { name: portal-replies } }
