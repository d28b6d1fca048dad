# An alert doubles a Deployment's replicas, and runs a Job that looks into the trouble. Several alerts double it only once.
# When the last alert resolves, the replicas return, and the Jobs stay for a person to read.
apiVersion: fairlead.dev/v1alpha1
kind: Automation
metadata: { name: remediation }
spec:
  when: { event: { type: alert.firing } }
  until: { event: { type: alert.resolved } }
  clusters: { matchLabels: { env: prod } }
  apply:
    - patch:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${{ event.data.deployment }}
          namespace: ${{ event.data.namespace }}
        spec:
          replicas: ${{ min(live.spec.replicas * 2, 20) }}
    - keep: true
      object:
        apiVersion: batch/v1
        kind: Job
        metadata:
          # A Job that is kept needs a new name each time that the alert starts.
          name: diagnose-${{ sha256(key + event.data.startsAt).substring(0, 10) }}
          namespace: ${{ event.data.namespace }}
        spec:
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: diagnose
                  image: busybox
                  command: [sh, -c, 'wget -qO- "http://${TARGET}/debug/vars"']
                  env:
                    - name: TARGET
                      value: ${{ event.data.deployment }}
