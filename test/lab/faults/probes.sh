failing-probe() { ## a pod whose exec probe names a program that its image lacks, and one whose probe runs and fails
  local name command
  for name in no-program not-ready; do
    [[ $name == no-program ]] && command='/bin/check, --password, hunter2' || command='"false"'
    pod $name "containers: [{name: app, image: '$image', readinessProbe: {periodSeconds: 1, exec: {command: [$command]}}}]"
  done
  await '(($(cat /run/containerd/io.containerd.runtime.v2.task/k8s.io/*/log.json | grep -c /bin/check) >= 8))'
}

old-probe-log() { ## after failing-probe: its log as it is some days later, 5 MB
  local log=$(grep -l /bin/check /run/containerd/io.containerd.runtime.v2.task/k8s.io/*/log.json)
  local line=$(tail -1 "$log")
  for _ in $(seq $((5000000 / ${#line}))); do echo "$line"; done >>"$log"
}
