# CronJobs that run every minute, each in a namespace of its name. The real controller makes, or fails to make, every run.
every_minute() { # NAME CRONJOB_SPEC CONTAINERS
  kubectl get namespace "$1" &>/dev/null || stuck_namespace "$1"
  echo "{apiVersion: batch/v1, kind: CronJob, metadata: {namespace: $1, name: $1}, spec: {schedule: '* * * * *', jobTemplate: {spec: {template:
    {spec: {restartPolicy: Never, terminationGracePeriodSeconds: 1, $3}}}}, $2}}" | apply
}
# With a last run in the past, the controller goes to make one at once.
make_due() {
  kubectl -n "$1" patch cronjob "$1" --subresource status --type merge >/dev/null \
    -p "{\"status\": {\"lastScheduleTime\": \"$(date -ud '10 minutes ago' +%FT%H:%M:00Z)\"}}"
}
quick_work="{name: main, image: '$image', command: ['true']}"
endless_work="image: '$image', command: [sleep, '86400']"

sidecar-schedule() { ## a Forbid CronJob whose run's work has ended, while its proxy lives on
  every_minute sidecar 'concurrencyPolicy: Forbid' "containers: [$quick_work, {name: mesh-proxy, $endless_work}]"
  make_due sidecar
  await 'kubectl get -n sidecar pods | grep NotReady'
}

refused-schedule() { ## a CronJob whose Jobs a quota refuses
  stuck_namespace refused
  kubectl -n refused create quota none --hard count/jobs.batch=0 >/dev/null
  await 'grep exceeded <(kubectl -n refused create job x --image x --dry-run=server 2>&1)'
  every_minute refused '' "containers: [$quick_work]"
  make_due refused
  await 'kubectl get -n refused events | grep FailedCreate'
}

hasty-schedule() { ## a CronJob whose startingDeadlineSeconds no tick can meet; it shows after two ticks
  every_minute hasty 'startingDeadlineSeconds: 0' "containers: [$quick_work]"
}

disowned-run() { ## a Forbid CronJob that for good counts as active a finished Job, which has lost its ownerReference
  every_minute disowned 'concurrencyPolicy: Forbid' "schedulerName: none, containers: [$quick_work]"
  make_due disowned
  await 'kubectl get -n disowned pods -o name | grep .'
  kubectl -n disowned patch "$(kubectl get -n disowned jobs -o name)" --type merge >/dev/null \
    -p '{"metadata": {"ownerReferences": null}, "spec": {"activeDeadlineSeconds": 1}}'
  await 'kubectl get -n disowned jobs | grep Failed'
}

sound-schedules() { ## no leak: a run that is long and at work, a native sidecar, a suspended CronJob and a yearly one
  every_minute long 'concurrencyPolicy: Forbid' "containers: [{name: main, $endless_work}]"
  every_minute native 'concurrencyPolicy: Forbid' "initContainers: [{name: mesh-proxy, restartPolicy: Always, $endless_work}], containers: [$quick_work]"
  every_minute paused 'suspend: true' "containers: [$quick_work]"
  for name in long native paused; do make_due $name; done
  kubectl create cronjob yearly --schedule "$not_due" --image "$image" >/dev/null
  await 'kubectl get -n long pods | grep Running'
}

no-cronjob-controller() { ## the controller manager runs without its CronJob controller (kubernetes/kubernetes#35508)
  sed -i 's|^ExecStart=.*|& --controllers=*,-cronjob|' "$(systemctl show -P FragmentPath kube-controller-manager)"
  systemctl daemon-reload && systemctl restart kube-controller-manager
  every_minute unserved '' "containers: [$quick_work]"
}
