import_image() { # NAME: an image of the folder `fs` here, which it removes
  tar -C fs -cf layer.tar . && rm -r fs
  jq -n --arg layer "sha256:$(sha256sum layer.tar | cut -d' ' -f1)" --arg architecture "$(jq -r .status.nodeInfo.architecture <(kubectl get node node-1 -o json))" \
    '{architecture: $architecture, os: "linux", config: {}, rootfs: {type: "layers", diff_ids: [$layer]}}' >config.json
  jq -n --arg name "$1" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' >manifest.json
  tar -c manifest.json config.json layer.tar | ctr -n k8s.io images import - >/dev/null
  rm layer.tar
}

files_image() { cd "$(mktemp -d)" && mkdir fs && (cd fs && seq "$2" | xargs touch) && import_image "$1"; } # NAME COUNT
bytes_image() { cd "$(mktemp -d)" && mkdir fs && head -c "$2" /dev/urandom >fs/big && import_image "$1"; } # NAME SIZE

inode-pressure() { ## an unused image takes inodes until 8% are free (the kubelet evicts at 5%); quick with few LAB_INODES
  local total free
  read -r total free < <(stat -fc '%c %d' /var)
  files_image localhost/many-files:1 $((free - total * 8 / 100))
}

big-images() { ## two unused images: 60 MiB that came from a registry, and 30 MiB that was preloaded
  bytes_image localhost:1/pulled:1 60M
  ctr -n k8s.io images tag localhost:1/pulled:1 "localhost:1/pulled@$(ctr -n k8s.io images list name==localhost:1/pulled:1 | awk 'NR == 2 {print $3}')" >/dev/null
  bytes_image localhost/preloaded:1 30M
}

inode-hog() { ## a Deployment whose pod keeps 8,000 files in its emptyDir
  echo "{apiVersion: apps/v1, kind: Deployment, metadata: {name: hog}, spec: {selector: {matchLabels: {app: hog}}, template: {metadata: {labels: {app: hog}},
    spec: {terminationGracePeriodSeconds: 1, volumes: [{name: scratch, emptyDir: {}}], containers: [{name: main, image: '$image',
    volumeMounts: [{name: scratch, mountPath: /scratch}], readinessProbe: {exec: {command: [test, -e, /scratch/8000]}, periodSeconds: 1},
    command: [sh, -c, 'cd /scratch && seq 8000 | xargs touch && exec sleep 1000000']}]}}}}" | apply
  kubectl wait deployment/hog --for condition=Available --timeout 120s >/dev/null
}

render-cache() { ## a Deployment of three pods, shop/cart, that keeps 120 MiB each in its writable layer and logs 4 MiB
  kubectl create namespace shop >/dev/null
  echo "{apiVersion: apps/v1, kind: Deployment, metadata: {name: cart, namespace: shop}, spec: {replicas: 3, selector: {matchLabels: {app: cart}},
    template: {metadata: {labels: {app: cart}}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: app, image: '$image',
    readinessProbe: {exec: {command: [test, -e, /done]}, periodSeconds: 1}, command: [sh, -c, 'mkdir -p /tmp/render && cd /tmp/render &&
      for n in \$(seq 1920); do printf %65536s >\$n.png; done && head -c 3000000 /dev/zero | base64 -w 4000 && touch /done && exec sleep 1000000']}]}}}}" | apply
  kubectl -n shop rollout status deployment/cart --timeout 120s >/dev/null
}

hidden-backup() { ## 90 MiB that were written to /var/mnt/backup before anything was mounted there
  mkdir -p /var/mnt/backup && fallocate -l 90M /var/mnt/backup/db.dump && mount -t tmpfs backup /var/mnt/backup
}

spare-images() { ## four unused images of 20 MiB, preloaded
  for n in 1 2 3 4; do bytes_image localhost/spare-$n:1 20M; done
}
