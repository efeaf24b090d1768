cni_list=/etc/cni/net.d/10-lab.conflist

chain_plugins() { # JSON: the network's first plugin, then these. containerd loads the file when it changes.
  jq ".plugins = .plugins[:1] + $1" $cni_list >/run/conflist && cp /run/conflist $cni_list
}
lease_count() { find /var/lib/cni/networks/lab -name '10.*' 2>/dev/null | wc -l; }

load_cni_config() { systemctl restart containerd && await 'ctr version'; } # it watches the file too, but tells nobody when it has read it

ip-leak() { ## a failing CNI plugin loses one pod address at each try
  local before=$(lease_count)
  trap 'chain_plugins []' EXIT
  chain_plugins '[{type: "tuning", sysctl: {"net.no.such.key": "1"}}, {type: "macvlan", master: "absent", ipam: {type: "absent"}}]'
  load_cni_config
  for n in 1 2 3; do pod ip-leak-$n "containers: [{name: main, image: '$image'}]"; done
  await "((\$(lease_count) >= $before + 3))"
  local uid uids=$(for n in 1 2 3; do uid_of ip-leak-$n && echo; done)
  kubectl delete pod ip-leak-{1,2,3} --force --wait=false &>/dev/null
  # A try that is under way may take one more address. A pod's folder goes only after its last.
  for uid in $uids; do await "! test -e $pods/$uid"; done
}

slow-sandbox() { ## no leak: a chained CNI plugin holds up the pod `slow` until /run/slow-plugin is removed
  local plugins=/opt/cni/bin
  cat >/run/slow-plugin.sh <<'END'
#!/bin/sh
config=$(cat)
[ "$CNI_COMMAND" = ADD ] || exit 0
if echo "$CNI_ARGS" | grep -qw K8S_POD_NAME=slow; then
  echo "$CNI_CONTAINERID" >/run/slow-plugin
  while [ -e /run/slow-plugin ]; do sleep 0.2; done
fi
echo "$config" | jq .prevResult
END
  chmod +x /run/slow-plugin.sh
  mount --bind /run/slow-plugin.sh $plugins/sbr
  # It stays in the chain: containerd 2 answers no Status while a change of the config waits for a plugin.
  chain_plugins '[{type: "sbr"}]'
  load_cni_config
  pod slow "containers: [{name: main, image: '$image'}]"
  await 'test -s /run/slow-plugin'
}

mapped-lease() { ## a lost lease of 10.88.0.240, whose sandbox's host port 18080 is still mapped
  local id=$(printf %064d 240) plugins=/opt/cni/bin
  chain_plugins '[{type: "portmap", capabilities: {portMappings: true}}]'
  jq -n '{cniVersion: "1.0.0", name: "lab", type: "portmap", runtimeConfig: {portMappings: [{hostPort: 18080, containerPort: 80, protocol: "tcp"}]},
    prevResult: {cniVersion: "1.0.0", ips: [{address: "10.88.0.240/24"}]}}' |
    CNI_COMMAND=ADD CNI_CONTAINERID=$id CNI_IFNAME=eth0 CNI_NETNS=/run/netns/gone CNI_PATH=$plugins $plugins/portmap >/dev/null
  printf '%s\r\neth0' "$id" >/var/lib/cni/networks/lab/10.88.0.240
  touch -d '1 hour ago' /var/lib/cni/networks/lab/10.88.0.240
}
