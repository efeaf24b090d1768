# The case of kubernetes/kubernetes#76570: every field at its default, and an image that cannot be pulled.
apiVersion: batch/v1beta1
kind: CronJob
metadata:
  name: hello
spec:
  schedule: '*/1 * * * *'
  jobTemplate:
    spec:
      template:
        spec:
          containers:
            - name: hello
              image: localhost/busybox:missing
          restartPolicy: OnFailure
