# Each hiding place gets its own size, so that a test can tell them apart.

hiding-places() { ## bytes in every place that `bilge why disk` knows, for which no rule need speak
  local fill='fill() { mkdir -p "${1%/*}/"; dd if=/dev/zero of="$1" bs=1M count=$2 conv=fsync 2>/dev/null; }'
  eval "$fill"
  mkdir -p /var/disks/one
  echo "{apiVersion: v1, kind: PersistentVolume, metadata: {name: local-one}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
    local: {path: /var/disks/one}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}}}" | apply
  echo "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: local-one}, spec: {volumeName: local-one, accessModes: [ReadWriteOnce],
    resources: {requests: {storage: 1Gi}}}}" | apply
  kubectl wait pvc/local-one --for 'jsonpath={.status.phase}=Bound' --timeout 120s >/dev/null

  pod hoarder "volumes: [{name: scratch, emptyDir: {}}, {name: host, hostPath: {path: /var/hoard, type: DirectoryOrCreate}},
      {name: claim, persistentVolumeClaim: {claimName: local-one}}],
    containers: [{name: main, image: '$image', volumeMounts: [{name: scratch, mountPath: /scratch}, {name: host, mountPath: /host}, {name: claim, mountPath: /data}],
      command: [sh, -c, '$fill; for n in 1 2 3; do fill /tmp/render/\$n 4; done; ln /tmp/render/1 /tmp/render/again; truncate -s 9G /sparse;
        fill /scratch/big 11; mkdir /scratch/many; (cd /scratch/many; seq 700 | xargs touch); fill /host/big 10; fill /data/big 9;
        fill /gone 8; exec 3</gone; rm /gone; yes \$(seq -s . 200) | head -c 2000000; touch /scratch/done; exec sleep 1000000']}]"
  pod finished "restartPolicy: Never, volumes: [{name: host, hostPath: {path: /var/results, type: DirectoryOrCreate}}],
    containers: [{name: job, image: '$image', volumeMounts: [{name: host, mountPath: /out}], command: [sh, -c, '$fill; fill /work/left 7; fill /out/result 6']}]"
  pod shipper "volumes: [{name: all, hostPath: {path: /}}, {name: logs, hostPath: {path: /var/log}}, {name: read, hostPath: {path: /var/lib/archive, type: DirectoryOrCreate}}],
    containers: [{name: main, image: '$image', volumeMounts: [{name: all, mountPath: /host, readOnly: true, mountPropagation: HostToContainer},
      {name: logs, mountPath: /var/log}, {name: read, mountPath: /read, readOnly: true}]}]"

  (bytes_image localhost/unused:1 13M)
  fill /var/lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots/9999/fs/lost 14
  fill /var/log/journal/0123/system.journal 15
  fill /var/crash/core.api.1 16
  fill /var/mnt/backup/missed 17
  mount -t tmpfs -o size=64M tmpfs /var/mnt/backup
  fill /var/mnt/backup/seen 3
  fill /var/lib/archive/$'odd\n\e[2J\xff'/deep/big 18
  mkdir /var/mnt/again && mount --bind /var/lib/archive /var/mnt/again
  fill /var/log/app/app.log 19
  fill /run/spill/big 5
  cp /bin/sleep /var/mapped && fallocate -l 20M /var/mapped
  daemon mapper /var/mapped infinity
  await '[[ $(readlink /proc/$(main_pid mapper)/exe) == /var/mapped ]]'
  rm /var/mapped
  await "[[ -e $pods/$(uid_of hoarder)/volumes/kubernetes.io~empty-dir/scratch/done ]]"
  ready shipper
  kubectl wait pod/finished --for 'jsonpath={.status.phase}=Succeeded' --timeout 120s >/dev/null
}

hung-elsewhere() { ## a hung mount that is no pod's, with a tmpfs inside it, a file of it bound elsewhere, and 21 MiB beneath it
  mkdir -p /var/precious/elsewhere/inner /var/mnt/hung && precious elsewhere
  fallocate -l 21M /var/mnt/hung/missed && touch /var/mnt/hung-file
  daemon elsewhere-server --collect /usr/bin/bindfs -f -o nonempty,attr_timeout=0,entry_timeout=0 /var/precious/elsewhere /var/mnt/hung
  await 'test -e /var/mnt/hung/data'
  mount -t tmpfs tmpfs /var/mnt/hung/inner
  mount --bind /var/mnt/hung/data /var/mnt/hung-file
  stop_server elsewhere
}
