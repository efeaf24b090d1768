new-cluster() { ## replaces the control plane by an empty one with a new CA, which the kubelet joins by TLS bootstrap
  local etc=/etc/lab units=/etc/systemd/system token
  systemctl stop kubelet kube-scheduler kube-controller-manager
  systemctl kill -s KILL kube-apiserver && systemctl stop kube-apiserver etcd
  rm -r /run/etcd
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj "/CN=lab-$(new_uid)" -keyout $etc/key.pem -out $etc/cert.pem \
    -addext 'subjectAltName=IP:127.0.0.1,IP:10.88.0.1,IP:10.96.0.1,DNS:localhost' -addext basicConstraints=critical,CA:TRUE 2>/dev/null
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >$etc/tokens.csv
  sed -i "s/token: [0-9a-f]*/token: $token/" $etc/kubeconfig
  sed -i "/bootstrap/! s|--kubeconfig \S*|--bootstrap-kubeconfig $etc/kubeconfig --kubeconfig /etc/kubernetes/kubelet.conf|" $units/kubelet.service
  sed -i "/signing/! s|^ExecStart=.*|& --cluster-signing-cert-file $etc/cert.pem --cluster-signing-key-file $etc/key.pem|" $units/kube-controller-manager.service
  systemctl daemon-reload
  systemctl start etcd kube-apiserver
  await 'kubectl create clusterrolebinding nodes --clusterrole cluster-admin --group system:nodes'
  systemctl start kube-scheduler kube-controller-manager kubelet
  await 'kubectl wait node/node-1 --for condition=Ready --timeout 1s'
  await 'kubectl get serviceaccount/default configmap/kube-root-ca.crt'
}

served-by-pod() { ## a pod serves a FUSE volume to another, which writes `last` to it as it stops
  precious served
  mkdir -p /var/served/mount
  pod a-server "hostPID: true, volumes: [{name: host, hostPath: {path: /}}, {name: out, hostPath: {path: /var/served}}],
    containers: [{name: main, image: '$image', securityContext: {privileged: true},
    command: [sh, -c, 'mount --rbind /dev /host/dev && exec chroot /host /usr/bin/bindfs -f /var/precious/served /var/served/mount'],
    volumeMounts: [{name: host, mountPath: /host, mountPropagation: HostToContainer}, {name: out, mountPath: /host/var/served, mountPropagation: Bidirectional}]}]"
  await 'test -e /var/served/mount/data'
  echo "{apiVersion: v1, kind: PersistentVolume, metadata: {name: served}, spec: {capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce],
    local: {path: /var/served/mount}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}}}" | apply
  echo "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: served}, spec: {accessModes: [ReadWriteOnce], volumeName: served,
    resources: {requests: {storage: 1Mi}}}}" | apply
  echo "{apiVersion: v1, kind: Pod, metadata: {name: z-client}, spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: served}}],
    containers: [{name: main, image: '$image', volumeMounts: [{name: data, mountPath: /data}],
    command: [sh, -c, 'trap \"sleep 2; echo arrived >/data/last; exit\" TERM; touch /data/first; sleep 1000000 & wait']}]}}" | apply
  await 'test -e /var/precious/served/first'
}

with_free_loop() { # COMMAND, which uses $loop. Loop devices are the whole machine's, and another lab may take the free one first.
  [[ -e /dev/loop-control ]] || mknod /dev/loop-control c 10 237
  await "loop=\$(losetup --find | cut -d' ' -f1) && { [[ -e \$loop ]] || mknod \$loop b \$(tr : ' ' </sys/block/\${loop#/dev/}/dev); } && $1"
}

raw-block() { ## a raw block volume as the kubelet maps it: a bind mount, held by a loop device
  local file=/var/lib/kubelet/plugins/kubernetes.io/csi/volumeDevices/pv-raw/dev/$(new_uid) loop
  precious raw && truncate -s 1M /var/precious/raw/disk
  mkdir -p "${file%/*}" "${file%/dev/*}/data" && touch "$file" && echo '{}' >"${file%/dev/*}/data/vol_data.json"
  mount --bind /var/precious/raw/disk "$file"
  with_free_loop "losetup \$loop $file"
}

busy-fuse() { ## with the kubelet stopped: a FUSE volume with a writer, one that holds a mounted image, and a busy hung one
  local staged=/var/lib/kubelet/plugins/kubernetes.io/csi/s3.example/abc/globalmount name volume
  fuse() { mkdir -p "$2" && precious "$1" && daemon "$1-server" --collect /usr/bin/bindfs -f "/var/precious/$1" "$2" && await "test -e $2/data"; }
  for name in written image silent; do
    volume=$pods/$(new_uid)/volumes/kubernetes.io~csi/pv-$name/mount
    case $name in
      written)
        fuse written "$volume" && mkfifo /run/write
        daemon writer bash -c "exec >$volume/log; echo first; read </run/write; echo last"
        await 'test -s /var/precious/written/log'
        ;;
      image)
        fuse bucket $staged && mkdir -p "$volume" && truncate -s 8M $staged/image && mkfs.ext4 -q $staged/image
        with_free_loop "mount -o loop=\$loop $staged/image $volume"
        echo arrived >"$volume/last"
        ;;
      silent)
        fuse silent "$volume"
        daemon silent-holder -p Type=exec -p "WorkingDirectory=$volume" sleep infinity
        stop_server silent
        ;;
    esac
  done
}

crio-leftovers() { ## the mounts of a dead CRI-O's pod, beside Podman's and one that has no record
  local id=$(new_uid) owner data
  for owner in cri-o:crio libpod:podman :unknown; do
    data=/run/containers/storage/overlay-containers/${owner#*:}/userdata
    mkdir -p "$data/shm" && mount -t tmpfs shm "$data/shm"
    [[ -z ${owner%:*} ]] || jq -n --arg name "${owner%:*}" '{annotations: {"io.container.manager": $name}}' >"$data/config.json"
  done
  mkdir -p /run/{net,ipc,uts}ns && touch /run/{net,ipc,uts}ns/"$id" /run/netns/netns-podman
  unshare --net="/run/netns/$id" --ipc="/run/ipcns/$id" --uts="/run/utsns/$id" true
  unshare --net=/run/netns/netns-podman true
}

thousand-mounts() { ## 1,000 mounts of vanished pods: 20 hung, of which 5 have another inside, and the rest in memory
  local index volume
  for index in $(seq 20); do
    mkdir -p "/var/precious/hung-$index/inner"
    csi_fuse_mount "hung-$index"
    ((index > 5)) || mount -t tmpfs tmpfs "$volume/mount/inner"
  done
  for index in $(seq 975); do
    volume=$pods/$(new_uid)/volumes/kubernetes.io~secret/token
    mkdir -p "$volume" && busybox mount -t tmpfs tmpfs "$volume" && echo "$index" >"$volume/token"
  done
  for index in $(seq 20); do stop_server "hung-$index"; done
}
