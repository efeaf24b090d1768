apiVersion: batch/v1
kind: CronJob
metadata:
  name: backup
  namespace: shop
spec:
  schedule: '@hourly'
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 5000
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: backup
              image: localhost/busybox:1
---
apiVersion: batch/v1
kind: Job
metadata:
  generateName: migrate-
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: localhost/busybox:1
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
  labels: &labels
    app: agent
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: agent
          image: localhost/busybox:1
          securityContext:
            privileged: true
          resources:
            limits:
              memory: 1Gi
          volumeMounts:
            - name: root
              mountPath: /host
            - name: outer
              mountPath: /outer
              mountPropagation: Bidirectional
            - mountPath: /outer/cache
              name: cache
            - name: scratch
              mountPath: /scratch
      volumes:
        - name: root
          hostPath:
            path: /
        - name: outer
          hostPath:
            path: /var/outer
        - name: cache
          emptyDir:
            medium: Memory
        - name: scratch
          emptyDir:
            medium: Memory
            sizeLimit: 1024Mi
