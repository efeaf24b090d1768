rejected-flood() { ## a Deployment whose pods the kubelet rejected, leaving 25 or more Failed pods
  echo "{apiVersion: apps/v1, kind: Deployment, metadata: {name: rejected}, spec: {selector: {matchLabels: {app: rejected}},
    template: {metadata: {labels: {app: rejected}},
    spec: {nodeName: node-1, containers: [{name: main, image: '$image', resources: {requests: {cpu: '4096'}}}]}}}}" | apply
  await '(($(kubectl get pods -l app=rejected --field-selector status.phase=Failed -o name | wc -l) >= 25))'
  kubectl scale deployment rejected --replicas 0 >/dev/null
  await 'kubectl get replicaset -l app=rejected -o json | jq -e ".items[0] | .spec.replicas == 0 and .status.observedGeneration == .metadata.generation"'
  # The pod that the scale-down deleted is Failed for a while before the kubelet lets it go.
  await 'kubectl get pods -l app=rejected -o json | jq -e "all(.items[]; .status.phase == \"Failed\" and .metadata.deletionTimestamp == null)"'
}

finished-jobs() { ## two finished Jobs with no TTL, and the pod of a deleted one; the rule's `age` must be lowered to see them
  local name
  for name in report-1 report-2 dropped; do kubectl create job "$name" --image "$image" -- true >/dev/null; done
  kubectl wait job report-1 report-2 dropped --for condition=Complete --timeout 120s >/dev/null
  kubectl delete job dropped --cascade=orphan >/dev/null
}
