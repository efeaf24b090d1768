serve_port() { # NAME HOST_PORT: a pod that answers with its name
  pod "$1" "containers: [{name: main, image: '$image', ports: [{containerPort: 80, hostPort: $2}],
    command: [sh, -c, 'echo $1 >/tmp/index.html; trap exit TERM; httpd -f -h /tmp & wait']}]"
  ready "$1"
}

lose_port_dels() { # for pods named old-*, portmap's DEL reports success and removes nothing. containerd 2 repeats it at removal.
  [[ ! -e /run/portmap ]] || return 0
  cp /opt/cni/bin/portmap /run/portmap
  printf '#!/bin/sh\ncase $CNI_COMMAND$CNI_ARGS in DEL*K8S_POD_NAME=old-*) exit 0 ;; esac\nexec /run/portmap\n' >/run/portmap.sh
  chmod +x /run/portmap.sh
  mount --bind /run/portmap.sh /opt/cni/bin/portmap
}

shadow_port() { # HOST_PORT BACKEND IPTABLES
  local program
  lose_port_dels
  for program in iptables ip6tables; do ln -sf "/usr/sbin/$program-$3" "/etc/alternatives/$program"; done
  chain_plugins "[{type: \"portmap\", backend: \"$2\", capabilities: {portMappings: true}}]"
  load_cni_config
  serve_port "old-$1" "$1"
  kubectl get pod "old-$1" -o 'jsonpath={.status.podIP}' >"/run/address-$1"
  kubectl delete pod "old-$1" >/dev/null
  serve_port "new-$1" "$1"
}

stale-port() { ## host port 18090 still leads to a deleted pod, and not to the pod new-18090; by iptables-nft
  shadow_port 18090 iptables nft
}

stale-port-legacy() { ## the same with 18091, by iptables-legacy
  shadow_port 18091 iptables legacy
}

stale-port-nftables() { ## the same with 18092, by portmap's nftables backend
  shadow_port 18092 nftables nft
}

port-heir() { ## after stale-port-legacy: the pod `heir` is given the address that 18091 leads to
  local address=$(</run/address-18091)
  printf %s "${address%.*}.$((${address##*.} - 1))" >/var/lib/cni/networks/lab/last_reserved_ip.0
  serve_port heir 18099
}
