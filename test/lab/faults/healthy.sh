healthy() { ## things that look like leaks and are not: nothing here may be reported or touched
  precious healthy
  echo "{apiVersion: v1, kind: Pod, metadata: {name: healthy-static}, spec: {$memory_volume,
    containers: [{name: main, image: '$image', $memory_mount}]}}" | yaml >/etc/kubernetes/manifests/healthy-static.yaml
  pod healthy-cache "$memory_volume, containers: [{name: main, image: '$image', $memory_mount}]"
  pod healthy-subpath "volumes: [{name: data, hostPath: {path: /var/precious}}],
    containers: [{name: main, image: '$image', volumeMounts: [{name: data, mountPath: /data, subPath: healthy}]}]"
  pod healthy-done "restartPolicy: Never, $memory_volume, containers: [{name: main, image: '$image', command: ['true'], $memory_mount}]"
  cronjob healthy-overlap "$not_due" "$image" 2
  await 'kubectl get pod healthy-static-node-1'
  for name in static-node-1 cache subpath; do ready "healthy-$name"; done
  await '(($(kubectl get pods | grep -cE "^healthy-overlap-.* Running") == 2))'
  kubectl wait pod/healthy-done --for 'jsonpath={.status.phase}=Succeeded' --timeout 120s >/dev/null
  await "! grep $(uid_of healthy-done) /proc/self/mountinfo"
}
