tmpfs-busy() { ## a Completed pod whose 64 MiB memory volume the kubelet cannot unmount
  pod tmpfs-busy "restartPolicy: Never, $memory_volume, containers: [{name: main, image: '$image', $memory_mount,
    command: [sh, -c, 'dd if=/dev/zero of=/cache/big bs=1M count=64; until [ -e /cache/end ]; do sleep 0.2; done']}]"
  ready tmpfs-busy
  local volume=$pods/$(uid_of tmpfs-busy)/volumes/kubernetes.io~empty-dir/cache
  daemon tmpfs-holder -p "WorkingDirectory=$volume" /bin/sleep infinity
  await "[[ \$(readlink /proc/$(main_pid tmpfs-holder)/cwd) == $volume ]]"
  touch "$volume/end"
  kubectl wait pod/tmpfs-busy --for 'jsonpath={.status.phase}=Succeeded' --timeout 120s >/dev/null
}

tmpfs-orphan() { ## a 32 MiB memory volume of a pod that no longer exists
  local volume=$pods/$(new_uid)/volumes/kubernetes.io~empty-dir/cache
  pause_kubelet
  mkdir -p "$volume" && mount -t tmpfs tmpfs "$volume" && head -c 32M /dev/zero >"$volume/big"
}

tmpfs-pinned() { ## a deleted pod's 48 MiB memory volume, kept alive by another mount namespace
  pod tmpfs-pinned "$memory_volume, containers: [{name: main, image: '$image', $memory_mount}]"
  ready tmpfs-pinned
  local volume=$pods/$(uid_of tmpfs-pinned)/volumes/kubernetes.io~empty-dir/cache
  head -c 48M /dev/zero >"$volume/big"
  # A log shipper or node agent with a private copy of the volume's mount.
  daemon tmpfs-pinner /usr/bin/unshare --mount --propagation private /bin/sh -c "mount --bind $volume /mnt && exec sleep infinity"
  await "grep ' /mnt ' /proc/$(main_pid tmpfs-pinner)/mountinfo"
  kubectl delete pod tmpfs-pinned >/dev/null
}

tmpfs-oom-loop() { ## a pod that is OOM-killed at every start because its memory volume stays full
  pod tmpfs-oom-loop "$memory_volume, containers: [{name: main, image: '$image', resources: {limits: {memory: 48Mi}}, $memory_mount,
    command: [dd, if=/dev/zero, of=/cache/big, bs=1M, count=100, oflag=append, conv=notrunc]}]"
  await '(($(kubectl get pod tmpfs-oom-loop -o "jsonpath={.status.containerStatuses[0].restartCount}") >= 2))'
}
