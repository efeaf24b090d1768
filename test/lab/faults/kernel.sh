# What `bilge why` must find in the kernel's memory and tables. Their pods run the node's perl.

declare -A calls_on=([x86_64]='319 294 254' [aarch64]='279 26 27')
perl_start='my ($memfd_create, $inotify_init, $add_watch) = qw('${calls_on[$(uname -m)]:-}'); use Socket; $| = 1;'

perl_pod() { # NAME SCRIPT [CONTAINER_FIELDS [WRAPPER...]]: on ON_NODE, or here. It returns once the script has printed "ready"
  jq -n --arg name "$1" --arg script "$perl_start $2" --arg image "$image" --arg node "${ON_NODE:-$HOSTNAME}" --argjson more "${3:-null}" '
    {usr: "/usr", lib: "/lib", lib64: "/lib64"} as $folders | {apiVersion: "v1", kind: "Pod", metadata: {name: $name}, spec: {
      nodeName: $node, terminationGracePeriodSeconds: 1,
      volumes: ([$folders | to_entries[] | {name: .key, hostPath: {path: .value}}] + [{name: "cache", emptyDir: {medium: "Memory"}}]),
      containers: [{name: "main", image: $image, command: ($ARGS.positional + ["/usr/bin/perl", "-e", ($script | gsub("\\$"; "$$"))]),
        volumeMounts: ([$folders | to_entries[] | {name: .key, mountPath: .value, readOnly: true}] + [{name: "cache", mountPath: "/cache"}])} + $more]}}
    ' --args -- "${@:4}" | apply
  kubectl wait "pod/$1" --for condition=Ready --timeout 10m >/dev/null
  await "kubectl logs $1 | grep -x ready"
}

perl_daemon() { # NAME SCRIPT [OPTION...]: the same, as a unit
  echo "$perl_start $2" >"/run/$1.pl"
  daemon "$1" -p "StandardOutput=file:/run/$1.out" "${@:3}" /usr/bin/perl "/run/$1.pl"
  await "grep -x ready /run/$1.out"
}

perl_memory='$M = 2**20; sub fill { open my $to, $_[0] or die $!; syswrite $to, "x" x $M for 1 .. $_[1]; $to }
    sub segment { my $id = shmget(0, $_[0] * $M, 0600) // die $!; shmwrite $id, "x", $_ * $M, $M for 0 .. $_[0] - 1 }
    sub heap { open my $zeros, "</dev/zero"; sysread $zeros, $heap, $_[0] * $M }'

memory-in-pod() { ## memory in a pod's forked heap, volume, /dev/shm, memfd and System V segment
  perl_pod hoarder "$perl_memory"' fill(">/cache/big", 24); fill(">/dev/shm/big", 8); segment(16); heap(64);
    $memfd = fill(">&=" . syscall($memfd_create, $name = "scratch", 0), 32); fork and print "ready\n"; sleep'
}

memory-in-units() { ## a unit's heap and slab, and the shared memory that a unit which has ended left behind
  perl_daemon hoarder "$perl_memory"' heap(48); mkdir "/mnt/empty-$_" for 1 .. 8000; print "ready\n"; sleep' -p TemporaryFileSystem=/mnt
  perl_daemon leaver "$perl_memory"' fill(">/dev/shm/left", 40); segment(12);
    fill(">/proc/'"$(main_pid hoarder)"'/root/mnt/left", 24); print "ready\n"'
  await '! systemctl is-active leaver'
}

busy-tables() { ## a pod with 30 inotify instances, 300 DNATed connections and 3 forks; a unit near its LimitNOFILE; a stack of mounts
  iptables -t nat -A PREROUTING -p udp -d "$(node_address)" --dport 53 -j DNAT --to-destination "$(node_address):5353"
  local send='sub sockets { map { socket my $one, PF_INET, SOCK_DGRAM, 0 or die $!; $one } 1 .. $_[0] }
    sub call { my ($host, $port, @from) = @_; send $_, "x", 0, pack_sockaddr_in($port, inet_aton($host)) for @from }'
  perl_pod caller "$send"' @from = sockets(300); mkdir "/cache/$_" for 1 .. 20;
    for (1 .. 30) { $fd = syscall $inotify_init, 0; syscall $add_watch, $fd, $path = "/cache/$_", 2 for 1 .. 20 }
    fork or sleep for 1 .. 3; while (1) { call("'"$(node_address)"'", 53, @from); print "ready\n"; sleep 5 }' \
    '{"securityContext": {"runAsUser": 4242}}'
  iptables -t nat -A OUTPUT -p udp -d "$(node_address)" --dport 30080 \
    -j DNAT --to-destination "$(kubectl get pod caller -o 'jsonpath={.status.podIP}'):8080"
  perl_daemon talker "$send"' @in = sockets(70); @local = sockets(50);
    while (1) { call("'"$(node_address)"'", 30080, @in); call("127.0.0.1", 9, @local); print "ready\n"; sleep 5 }' -p LimitNOFILE=128
  mkdir -p /var/stacked && mount -t tmpfs tmpfs /var/stacked && mount --make-private /var/stacked && mkdir /var/stacked/here
  for _ in $(seq 40); do mount --bind /var/stacked/here /var/stacked/here; done
}

node_address() { ip -4 -o address show cni0 | grep -oP 'inet \K[\d.]+'; }

inotify-used-up() { ## a pod that takes inotify instances until it is refused, at a limit of 100
  # The limit is that of the pod's own user namespace, so the machine keeps its own. The node is shown the same figure.
  echo 100 >/run/inotify-limit && mount --bind /run/inotify-limit /proc/sys/fs/inotify/max_user_instances
  perl_pod watcher 'open $limit, ">/proc/sys/user/max_inotify_instances" and syswrite $limit, "100" or die $!;
    for (1 .. 101) { syscall($inotify_init, 0) < 0 and print "inotify_init: $!\n" } print "ready\n"; sleep' \
    '{"securityContext": {"privileged": true, "runAsUser": 4343}}' /usr/bin/unshare --user --map-root-user
}
