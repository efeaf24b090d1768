orphan-dir() { ## a vanished pod's folder: vol_data.json, and a same-disk subPath bind of users' data
  local pod=$pods/$(new_uid)
  precious subpath
  pause_kubelet
  mkdir -p "$pod"/{volumes/kubernetes.io~csi/pv-old,volume-subpaths/data/main/0}
  echo '{"driverName":"nfs.csi.k8s.io","specVolID":"pv-old","volumeHandle":"old"}' >"$pod/volumes/kubernetes.io~csi/pv-old/vol_data.json"
  mount --bind /var/precious/subpath "$pod/volume-subpaths/data/main/0"
}

orphan-staging() { ## a CSI globalmount of users' data that no pod uses, whose driver has gone
  local volume=/var/lib/kubelet/plugins/kubernetes.io/csi/gone.csi.example/$(printf staged | sha256sum | cut -d' ' -f1)
  precious staged
  mkdir -p "$volume/globalmount"
  echo '{"driverName":"gone.csi.example","volumeHandle":"staged"}' >"$volume/vol_data.json"
  mount --bind /var/precious/staged "$volume/globalmount"
}
