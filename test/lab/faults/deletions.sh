# Deletions of other kinds than pods, and stranded volumes. Where a product's controller took part, its writes are made here.
define_kind() { # KIND GROUP
  local plural=${1,,}s schema='served: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}'
  echo "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: $plural.$2}, spec: {group: $2,
    scope: Namespaced, names: {kind: $1, plural: $plural}, versions: [{name: v1, storage: true, $schema}, {name: v2, storage: false, $schema}]}}" | apply
  await "kubectl get $plural.$2"
}
is_deleted() { await "kubectl get $* -o yaml | grep '^  deletionTimestamp'"; }
disk_and_claim() { # NAMESPACE NAME [SOURCE] [METADATA]
  local both="accessModes: [ReadWriteOnce], storageClassName: ''" csi="csi: {driver: disk.example, volumeHandle: $2}"
  echo "{apiVersion: v1, kind: PersistentVolume, metadata: {name: $2, ${4:-}}, spec: {$both, capacity: {storage: 1Gi},
    ${3:-$csi}}}" | apply
  echo "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: $1, name: $2},
    spec: {$both, volumeName: $2, resources: {requests: {storage: 1Gi}}}}" | apply
  await "kubectl get -n $1 pvc $2 | grep Bound"
}
using() { echo "volumes: [{name: data, persistentVolumeClaim: {claimName: $1}}]"; }
# It answers /deny with a refusal, /rewrite with one more init container, and anything else with a pass.
webhook_server() {
  # Several faults may be planted at once.
  ! mkdir /run/lab-webhook 2>/dev/null || daemon lab-webhook "$(command -v node)" -e '
    const [fs, { json }] = [require("fs"), require("stream/consumers")];
    const patch = btoa(JSON.stringify([{ op: "add", path: "/spec/initContainers", value: [{ name: "helper", image: "localhost:1/helper" }] }]));
    const answers = { "/deny": { allowed: false, status: { message: "it is protected" } }, "/rewrite": { patchType: "JSONPatch", patch } };
    require("https").createServer({ key: fs.readFileSync("/etc/lab/key.pem"), cert: fs.readFileSync("/etc/lab/cert.pem") }, async (from, to) => {
      const { apiVersion, kind, request } = await json(from);
      const response = { uid: request.uid, allowed: true, ...answers[from.url.split("?")[0]] };
      to.setHeader("content-type", "application/json").end(JSON.stringify({ apiVersion, kind, response }));
    }).listen(9443, "127.0.0.1")'
  await 'ss -Hltn sport = 9443 | grep .'
}
live_webhook() { # SORT NAMESPACE PATH OPERATION RESOURCE
  webhook_server
  echo "{apiVersion: admissionregistration.k8s.io/v1, kind: $1WebhookConfiguration, metadata: {name: $2},
    webhooks: [{name: $2.lab.example, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Ignore,
      clientConfig: {url: 'https://127.0.0.1:9443/$3', caBundle: $(base64 -w0 /etc/lab/cert.pem)},
      namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $2}},
      rules: [{apiGroups: ['*'], apiVersions: ['*'], operations: [$4], resources: [$5]}]}]}" | apply
}
unplaced_job() { # NAMESPACE
  kubectl -n "$1" create job work --image "$image" --dry-run=client -o json | jq '.spec.template.spec.schedulerName = "none"' | apply
  await "kubectl get -n $1 pods -o name | grep ."
}

held-volume() { ## a volume and its claim, both deleted, that a Completed pod still holds
  stuck_namespace held-volume
  disk_and_claim held-volume held 'hostPath: {path: /var/held, type: DirectoryOrCreate}'
  echo "{apiVersion: v1, kind: Pod, metadata: {namespace: held-volume, name: report}, spec: {restartPolicy: Never, $(using held),
    containers: [{name: main, image: '$image', command: ['true']}]}}" | apply
  await 'kubectl get -n held-volume pod report | grep Completed'
  stuck_delete -n held-volume pv/held pvc/held
}

rewritten-job() { ## a Job under foreground deletion, whose pod keeps its finalizer because a live webhook rewrites updates
  stuck_namespace rewritten-job
  unplaced_job rewritten-job
  live_webhook Mutating rewritten-job rewrite UPDATE pods
  await 'grep Forbidden <(kubectl -n rewritten-job annotate pods --all probe=1 --dry-run=server 2>&1)'
  stuck_delete -n rewritten-job job work --cascade=foreground
  is_deleted -n rewritten-job "$(kubectl -n rewritten-job get pods -o name)"
}

denied-dependent() { ## a Deployment under foreground deletion, whose pod a live webhook will not let be deleted
  stuck_namespace denied-dependent
  kubectl -n denied-dependent create deployment web --image "$image" --dry-run=client -o json | jq '.spec.template.spec.schedulerName = "none"' | apply
  live_webhook Validating denied-dependent deny DELETE pods
  await 'grep protected <(kubectl -n denied-dependent delete pods --all --dry-run=server 2>&1)'
  stuck_delete -n denied-dependent deployment web --cascade=foreground
  is_deleted -n denied-dependent "$(kubectl -n denied-dependent get replicasets -o name)"
}

policy-on-claim() { ## a namespace whose claim keeps its finalizer, since a newer policy refuses every update to it
  stuck_namespace policy-on-claim
  disk_and_claim policy-on-claim unlabelled
  echo "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: needs-labels}, spec: {
    matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [persistentvolumeclaims]}]},
    validations: [{expression: 'has(object.metadata.labels)'}]}}" | apply
  echo "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: needs-labels}, spec: {policyName: needs-labels,
    validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: policy-on-claim}}}}}" | apply
  await 'grep needs-labels <(kubectl -n policy-on-claim annotate pvc unlabelled probe=1 --dry-run=server 2>&1)'
  stuck_delete namespace policy-on-claim
  stuck_condition policy-on-claim pvc-protection
}

dead-conversion() { ## a namespace whose custom object cannot be read, since its conversion webhook was uninstalled
  stuck_namespace dead-conversion
  define_kind Gadget convert.example
  echo '{apiVersion: convert.example/v1, kind: Gadget, metadata: {namespace: dead-conversion, name: old}}' | apply
  kubectl patch crd gadgets.convert.example --type merge >/dev/null -p '{"spec": {"conversion": {"strategy": "Webhook",
    "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"namespace": "default", "name": "converter"}}}}}}'
  await '! kubectl get -A gadgets.v2.convert.example'
  stuck_delete namespace dead-conversion
  stuck_condition dead-conversion 'Failed to delete'
}

slow-deletions() { ## no leak: a Job, a claim and its volume that wait for a pod's long grace period, and a kept finalizer
  stuck_namespace slow-deletions
  disk_and_claim slow-deletions slow 'hostPath: {path: /var/slow, type: DirectoryOrCreate}'
  echo "{apiVersion: batch/v1, kind: Job, metadata: {namespace: slow-deletions, name: slow}, spec: {template: {spec: {restartPolicy: Never, $(using slow),
    terminationGracePeriodSeconds: 3600, containers: [{name: main, image: '$image', command: [sh, -c, 'trap \"\" TERM; while :; do sleep 60; done']}]}}}}" | apply
  echo '{apiVersion: v1, kind: ConfigMap, metadata: {namespace: slow-deletions, name: kept, finalizers: [keep.example/it]}}' | apply
  await 'kubectl get -n slow-deletions pods | grep Running'
  stuck_delete -n slow-deletions job/slow pvc/slow pv/slow --cascade=foreground
  await 'kubectl get -n slow-deletions pods | grep Terminating'
}

attacher-finalizer() { ## a deleted volume that keeps its attacher's finalizer (kubernetes/kubernetes#77258)
  stuck_namespace attacher-finalizer
  disk_and_claim attacher-finalizer forgotten '' 'finalizers: [external-attacher/disk-example]'
  kubectl delete namespace attacher-finalizer >/dev/null
  stuck_delete pv forgotten
  await '! kubectl get pv forgotten -o yaml | grep -e "- kubernetes.io/pv-protection"'
}

orphaned-definition() { ## a CRD whose one object has deleted its own controller (canonical/microk8s#2010)
  define_kind Application deployer.example
  echo '{apiVersion: deployer.example/v1, kind: Application, metadata: {name: root, finalizers: [resources-finalizer.deployer.example]}}' | apply
  stuck_delete applications.deployer.example root
  stuck_delete crd applications.deployer.example
}

remade-dependents() { ## an operator remakes its object's dependents while foreground deletion removes them (dragonflydb/dragonfly-operator#408)
  stuck_namespace remade
  echo '{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: remade, name: cache}}' | apply
  # Like a StatefulSet and its pods, each dependent takes a moment to go, and by then the operator has made another.
  cat >/run/operator.sh <<END
n=0 uid=$(kubectl -n remade get serviceaccount cache -o 'jsonpath={.metadata.uid}')
while ((++n)); do
  echo '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "part-'\$n'", "finalizers": ["cache.example/stopping"], "ownerReferences":
    [{"apiVersion": "v1", "kind": "ServiceAccount", "name": "cache", "uid": "'\$uid'", "blockOwnerDeletion": true}]}}' | kubectl -n remade create -f -
  kubectl -n remade patch configmap part-\$((n - 1)) --type merge -p '{"metadata": {"finalizers": null}}'
  sleep 2
done
END
  daemon remaking-operator -E "KUBECONFIG=$KUBECONFIG" -E "PATH=$PATH" /bin/bash /run/operator.sh
  await 'kubectl -n remade get configmap part-1 || kubectl -n remade get configmap part-2'
  stuck_delete -n remade serviceaccount cache --cascade=foreground
}

# The controller manager attaches a disk to a node whose kubelet never reports it unmounted, and the pod moves to node-1.
moved_pod() { # NAME
  stuck_namespace "$1"
  disk_and_claim "$1" "$1"
  echo "{apiVersion: v1, kind: Node, metadata: {name: $1, annotations: {volumes.kubernetes.io/controller-managed-attach-detach: 'true'}},
    spec: {unschedulable: true}, status: {conditions: [{type: Ready, status: 'True'}], volumesInUse: ['kubernetes.io/csi/disk.example^$1']}}" | apply
  stuck_pod "$1" before '' "nodeName: $1, $(using "$1")"
  await "kubectl get volumeattachments | grep -w $1"
  local attachment && attachment=$(kubectl get volumeattachments | grep -w "$1" | cut -d' ' -f1)
  kubectl patch volumeattachment "$attachment" --type merge -p '{"metadata": {"finalizers": ["external-attacher/disk-example"]}}' >/dev/null
  kubectl patch volumeattachment "$attachment" --type merge --subresource status -p '{"status": {"attached": true}}' >/dev/null
  kubectl delete -n "$1" pod before --force &>/dev/null
  echo "{apiVersion: v1, kind: Pod, metadata: {namespace: $1, name: after}, spec: {nodeName: node-1, $(using "$1"),
    containers: [{name: main, image: '$image', volumeMounts: [{name: data, mountPath: /data}]}]}}" | apply
  await "kubectl get -n $1 events | grep Multi-Attach"
}

dangling-attachment() { ## a pod waits for a disk that is attached to a deleted node (vmware-archive/cloud-director-named-disk-csi-driver#245)
  moved_pod gone
  kubectl delete node gone >/dev/null
}

stale-attachment() { ## a pod waits for a disk that is attached to a node where nothing uses it (longhorn/longhorn#5345)
  moved_pod former
}
