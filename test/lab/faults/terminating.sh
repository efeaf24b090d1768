stuck_pod() { # NAMESPACE NAME METADATA SPEC
  echo "{apiVersion: v1, kind: Pod, metadata: {namespace: $1, name: $2, $3}, spec: {terminationGracePeriodSeconds: 1,
    automountServiceAccountToken: false, containers: [{name: main, image: '$image'}], $4}}" | apply
}
stuck_namespace() { kubectl create namespace "$1" >/dev/null && await "kubectl get -n $1 serviceaccount default"; }
stuck_delete() { kubectl delete --wait=false "$@" >/dev/null; }
stuck_condition() { await "kubectl get namespace $1 -o 'jsonpath={.status.conditions[*].message}' | grep -F '$2'"; }

stuck-finalizer() { ## a namespace and its pod, held by a finalizer whose controller is scaled to zero
  kubectl create deployment widgets-operator --image "$image" --replicas 0 >/dev/null
  stuck_namespace stuck-finalizer
  stuck_pod stuck-finalizer held 'finalizers: [widgets.example/cleanup]' 'schedulerName: none'
  stuck_delete namespace stuck-finalizer
  await 'kubectl get pod -n stuck-finalizer held -o yaml | grep deletionTimestamp'
}

stuck-webhook() { ## a pod and a namespace whose deletion needs a webhook that has no server
  stuck_namespace stuck-webhook
  kubectl create configmap -n stuck-webhook guarded >/dev/null
  kubectl label configmap -n stuck-webhook guarded guarded=yes >/dev/null
  kubectl create service clusterip guard --tcp 443 >/dev/null
  stuck_pod default stuck-webhook 'labels: {guarded: "yes"}, finalizers: [guard.example/cleanup]' 'schedulerName: none'
  echo "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: guard},
    webhooks: [{name: guard.lab.example, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail,
      clientConfig: {service: {namespace: default, name: guard}}, objectSelector: {matchLabels: {guarded: 'yes'}},
      rules: [{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [pods]},
        {apiGroups: [''], apiVersions: [v1], operations: [DELETE], resources: [configmaps]}]}]}" | apply
  await '! kubectl annotate pod stuck-webhook probe=1 --dry-run=server'
  stuck_delete pod/stuck-webhook namespace/stuck-webhook
  stuck_condition stuck-webhook 'failed calling webhook'
}

stuck-apiservice() { ## a namespace held by an APIService with no server; it holds every namespace deleted later too
  echo "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.gone.example}, spec: {group: gone.example,
    version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: default, name: gone}}}" | apply
  kubectl wait apiservice/v1.gone.example --for condition=Available=False --timeout 120s >/dev/null
  stuck_namespace stuck-apiservice
  stuck_delete namespace stuck-apiservice
  stuck_condition stuck-apiservice gone.example/v1
}

stuck-lost-node() { ## two deleted pods on a node whose kubelet does not report
  echo '{apiVersion: v1, kind: Node, metadata: {name: lost}, spec: {unschedulable: true},
    status: {conditions: [{type: Ready, status: Unknown}]}}' | apply
  for name in stuck-lost-1 stuck-lost-2; do stuck_pod default "$name" '' 'nodeName: lost'; done
  # The pod collector deletes such pods only from a node that is tainted out-of-service.
  stuck_delete pod stuck-lost-1 stuck-lost-2
}

stuck-mount() { ## a deleted pod whose memory volume the kubelet cannot unmount
  pod stuck-mount "$memory_volume, containers: [{name: main, image: '$image', $memory_mount}]"
  ready stuck-mount
  local volume=$pods/$(uid_of stuck-mount)/volumes/kubernetes.io~empty-dir/cache
  daemon stuck-holder -p "WorkingDirectory=$volume" /bin/sleep infinity
  await "[[ \$(readlink /proc/$(main_pid stuck-holder)/cwd) == $volume ]]"
  stuck_delete pod stuck-mount
  await "kubectl get pod stuck-mount -o 'jsonpath={.status.phase}' | grep -E 'Failed|Succeeded'"
}
