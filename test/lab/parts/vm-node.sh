# A node with a kernel of its own, on pure cgroup v2. QEMU runs in node-1's network namespace, so it has no route out.

is_vm() { [[ -e $home/is-vm ]]; }
remote=("${0%/*}/remote" "$link.2:2222")

drop_in() { # SERVICE LINE...
  mkdir -p "$root/etc/systemd/system/$1.service.d"
  printf '%s\n' "${@:2}" >"$root/etc/systemd/system/$1.service.d/vm.conf"
}

write_vm_units() {
  cp "${remote[0]}" "$root$etc/"
  unit remote $etc/remote "${remote[1]}" --serve
  echo Wants=remote.service >>"$root/etc/systemd/system/lab.target"
  # Under emulation, a kubelet that starts too early and fails costs many seconds.
  drop_in containerd '[Service]' Type=notify TimeoutStartSec=infinity
  drop_in kubelet '[Unit]' After=containerd.service
  printf '%s\n' 'nodeStatusUpdateFrequency: 20s' 'syncFrequency: 5m' 'fileCheckFrequency: 5m' >>"$root$etc/kubelet.yaml"
  sed -i '/^ExecStart=/s/$/ --housekeeping-interval 30s/' "$root/etc/systemd/system/kubelet.service"
}

launch_vm() {
  echo $$ >"$home/launcher.pid"
  join_cgroups
  # Emulated on a share of one core, the guest misses deadlines that are meant for a real machine.
  if is_cgroup_v2; then echo 600 >"/sys/fs/cgroup/$cgroup/cpu.weight"; else echo 6144 >"$(own_cgroup cpu)/cpu.shares"; fi
  write_vm_units
  IFS=: read -ra binds <<<"$LAB_BIND"
  write_initrd "${binds[@]}" <<END
/usr/sbin/modprobe -a virtio_blk virtio_net ext4
mkdir /vm/var
mount -t ext4 -o noinit_itable /dev/vda /vm/var
sed -n 's|^[^ ]* /var/|var/|p' /vm/shares | while read -r place; do # the disk would hide these
  mkdir -p "/vm/\$place"
  mount -o bind "/\$place" "/vm/\$place"
done
mount -o move /vm/var /var
ln -s /run /var/run
mkdir -p /var/log /var/lib /var/tmp
hostname $node
ip address add $link.2/24 dev eth0
ip link set eth0 up
ip route add default via $link.1
echo 1 >/proc/sys/net/ipv4/ip_forward
/usr/bin/ip link add cni0 address 02:00:0a:58:00:01 type bridge
ip address add $subnet.1/24 dev cni0
ip link set cni0 up
echo 20000000 >/proc/1/timerslack_ns # every process inherits it, and Go's many short sleeps are dear here
exec env -i SYSTEMD_GENERATOR_PATH=/vm/none /usr/lib/systemd/systemd --unit lab.target
END
  add_link "ip tuntap add $node mode tap"
  exec nsenter --net --target "$(first_pid)" "${qemu[@]}" -serial stdio \
    -drive "if=virtio,format=raw,cache=unsafe,file=$home/var.img" \
    -netdev "tap,id=uplink,ifname=$node,script=no,downscript=no" -device virtio-net-pci,netdev=uplink,romfile=
}
