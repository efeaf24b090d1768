# Loop devices are the whole machine's, and outlive the lab. Run no-loops before it goes.

block_disk() { # prints the path of a new file, whose name no other lab has
  local disk=/var/precious/block/$(new_uid)
  mkdir -p "${disk%/*}" && echo data >"$disk" && truncate -s 1M "$disk" && echo "$disk"
}

map_block() { # VOLUME: as the kubelet maps a volume for a pod that has since gone. Prints the path.
  local file=/var/lib/kubelet/plugins/kubernetes.io/csi/volumeDevices/$1/dev/$(new_uid) loop
  mkdir -p "${file%/*}" && touch "$file" && mount --bind "$(block_disk)" "$file"
  with_free_loop "losetup \$loop $file"
  echo "$loop" >"/run/loop-$1" && echo "$file"
}

block-loops() { ## loop devices of vanished pods: pv-left's, pv-open's that a process has open, and pv-lost's whose mount is gone
  local loop
  map_block pv-left >/dev/null
  map_block pv-open >/dev/null
  daemon loop-reader -p Type=exec -p "StandardInput=file:$(</run/loop-pv-open)" sleep infinity
  umount --lazy "$(map_block pv-lost)"
  # No leaks: someone else's, and that of a node with the same paths in another mount namespace.
  with_free_loop "losetup \$loop $(block_disk)"
  local file=/var/lib/kubelet/plugins/kubernetes.io/csi/volumeDevices/pv-other/dev/$(new_uid)
  mkdir -p "${file%/*}" && touch "$file"
  daemon other-node -p Type=exec -p PrivateMounts=yes sleep infinity
  nsenter --mount --target "$(main_pid other-node)" mount --bind "$(block_disk)" "$file"
  with_free_loop "nsenter --mount --target $(main_pid other-node) losetup \$loop $file"
}

block-pods() { ## no leak: the pods block-live and block-stuck, each with a raw block volume that the kubelet maps
  local name loop number
  for number in $(seq 0 99); do [[ -e /dev/loop$number ]] || mknod /dev/loop$number b 7 "$number"; done
  for name in block-live block-stuck; do
    with_free_loop "losetup \$loop $(block_disk)"
    cp -a "$loop" "/dev/$name"
    local storage='accessModes: [ReadWriteOnce], volumeMode: Block, storageClassName: ""'
    echo "{apiVersion: v1, kind: PersistentVolume, metadata: {name: $name}, spec: {$storage, capacity: {storage: 1Mi}, local: {path: /dev/$name},
      nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [$HOSTNAME]}]}]}}}}" | apply
    echo "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: $name},
      spec: {$storage, volumeName: $name, resources: {requests: {storage: 1Mi}}}}" | apply
    await "kubectl get pvc $name | grep Bound"
    pod $name "volumes: [{name: disk, persistentVolumeClaim: {claimName: $name}}],
      containers: [{name: main, image: '$image', volumeDevices: [{name: disk, devicePath: /dev/disk}]}]"
    uid_of $name >>/run/block-uids && echo >>/run/block-uids
  done
  ready block-live && ready block-stuck
}

disconnected-disk() { ## after block-pods: block-stuck loses its disk and is deleted, under a kubelet that misses the loop device
  rm /dev/block-stuck
  # Newer kubelets find it by its changed path. Older ones skip the detach, as this makes ours do.
  mount --bind /usr/bin/true /usr/sbin/losetup
  kubectl delete pod block-stuck --wait=false >/dev/null
  await "journalctl -o cat -u kubelet | grep 'block-stuck.*busy'"
}

no-loops() { ## no leak: detaches the loop devices of the faults above, and no others
  local disk file
  systemctl stop loop-reader other-node 2>/dev/null || true
  umount /usr/sbin/losetup 2>/dev/null || true
  [[ ! -s /run/block-uids ]] || for file in $(grep -lFf /run/block-uids /sys/block/loop*/loop/backing_file); do
    losetup --detach "/dev/$(cut -d/ -f4 <<<"$file")"
  done
  for disk in /var/precious/block/*; do losetup --associated "$disk" --noheadings --output NAME | xargs -r losetup --detach; done
}
