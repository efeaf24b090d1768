cronjob-pileup() { ## a CronJob whose image does not exist, with 12 runs that never started
  cronjob hello '* * * * *' localhost:1/busybox:does-not-exist 12
  await '(($(kubectl get pods | grep -cE "^hello-.*(ImagePullBackOff|ErrImagePull)") >= 12))'
}
