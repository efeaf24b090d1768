# A node that is a set of namespaces on this machine's kernel.

launch() {
  echo $$ >"$home/launcher.pid"
  exec unshare --mount --pid --net --uts --ipc --kill-child "$0" confine
}

confine() { # only PID 1 joins, not the launcher, for on cgroup v2 systemd must be able to empty its top cgroup
  join_cgroups
  exec unshare --cgroup "$0" boot
}

boot() { # becomes PID 1
  mount --bind "$root" "$root"
  mount --bind -o ro /usr "$root/usr"
  mount --bind -o ro "$tools" "$root/opt/k8s"
  mount -o loop "$home/var.img" "$root/var"
  ln -s /run "$root/var/run"
  mkdir -p "$root"/var/{log,lib,tmp}
  for dir in run tmp dev; do mount -t tmpfs tmpfs "$root/$dir"; done
  IFS=: read -ra binds <<<"$LAB_BIND"
  for dir in "${binds[@]}"; do mkdir -p "$root$dir" && mount --bind -o ro "$dir" "$root$dir"; done
  cp -a /dev/{null,zero,full,random,urandom,tty,fuse} "$root/dev/"
  mkdir "$root"/dev/{pts,shm}
  mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
  ln -s pts/ptmx "$root/dev/ptmx"
  ln -s null "$root/dev/kmsg"
  mount -t proc proc "$root/proc"
  mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
  mount --bind "$root/proc/sys/net" "$root/proc/sys/net" && mount -o remount,bind,rw "$root/proc/sys/net"
  # The kubelet insists on these machine-wide values. It gets private files, so the machine keeps its own.
  for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
    echo "${setting#*=}" >"$root/run/sysctl-${setting//[\/=]/-}"
    mount --bind "$root/run/sysctl-${setting//[\/=]/-}" "$root/proc/sys/${setting%=*}"
  done
  mount -t sysfs -o ro sysfs "$root/sys"
  if is_cgroup_v2; then mount -t cgroup2 cgroup2 "$root/sys/fs/cgroup"; else mount_v1_cgroups; fi
  hostname "$node"
  ip link set lo up
  ! is_first_node || ip address add 10.96.0.1/32 dev lo # the `kubernetes` Service, without kube-proxy
  # With no address of its own, a bridge takes its lowest port's. Pods would lose their gateway as others come and go.
  ip link add cni0 address 02:00:0a:58:00:01 type bridge && ip address add "$subnet.1/24" dev cni0 && ip link set cni0 up
  cd "$root" && pivot_root . mnt && cd / && umount -l /mnt
  mount --make-rshared /
  exec env -i container=lab /usr/lib/systemd/systemd --unit lab.target
}

child_of() { # pgrep reads every process, and tests come this way thousands of times
  local child
  [[ -e /proc/$1/task/$1/children ]] || { pgrep -P "$1"; return; }
  read -r -d ' ' child <"/proc/$1/task/$1/children" && echo "$child"
}

init_pid() { # or a VM's QEMU. It is checked against the cgroup, because a stale file may name someone else's process.
  local pid
  [[ -s $home/launcher.pid ]] && pid=$(<"$home/launcher.pid") && { is_vm || pid=$(child_of "$pid"); } &&
    grep -sqE "/$cgroup(/|$)" "/proc/$pid/cgroup" && echo "$pid"
}

first_pid() { LAB_NODE=node-1 "$0" init_pid; }

add_link() { # COMMAND that makes the device on node-1, which routes between the others
  nsenter --net --target "$(first_pid)" bash -ec "$1
    ip address add $link.1/24 dev $node && ip link set $node up
    ip route add $subnet.0/24 via $link.2
    echo 1 >/proc/sys/net/ipv4/ip_forward"
}

link_to_first_node() {
  local own
  own=$(init_pid)
  add_link "ip link add $node type veth peer name uplink netns $own"
  nsenter --net --target "$own" bash -ec "
    ip address add $link.2/24 dev uplink && ip link set uplink up
    ip route add default via $link.1"
}

stop_node() {
  local pid
  if pid=$(init_pid); then
    kill -KILL "$pid"
    for _ in $(seq 100); do [[ -d /proc/$pid ]] && sleep 0.1 || break; done
  fi
  remove_cgroups
}
