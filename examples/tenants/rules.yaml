# A new tenant gets a Namespace, a quota by plan, a password and its application, on the emptiest cluster of its region.
# All of that goes seven days after the tenant is deleted.
apiVersion: fairlead.dev/v1alpha1
kind: Automation
metadata: { name: tenants }
spec:
  when: { event: { type: tenant.created } }
  until:
    event: { type: tenant.deleted }
    grace: 7d
  clusters:
    matchLabels:
      region: ${{ event.data.region }}
    pick: one
  vars:
    namespace: ${{ dnsName("tenant-" + key) }}
    plans:
      free: { pods: "5", requests.memory: 2Gi }
      pro: { pods: "50", requests.memory: 32Gi }
  generate:
    database: { length: 24 }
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
        hard: ${{ vars.plans[get(event.data, "plan", "free")] }}
    - apiVersion: v1
      kind: Secret
      metadata:
        name: database
        namespace: ${{ vars.namespace }}
      stringData:
        password: ${{ generated.database }}
    - helm:
        repository: https://charts.example.com
        chart: shop
        version: 1.0.0
        namespace: ${{ vars.namespace }}
        values:
          tenant: ${{ key }}
          database:
            password: ${{ generated.database }}
  outputs:
    url: https://${{ vars.namespace }}.${{ cluster.metadata.name }}.example.com
