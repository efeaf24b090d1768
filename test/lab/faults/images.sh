k8s_ctr() { ctr --namespace k8s.io "$@"; }

stalled-pull() { ## no leak: the pod `puller` has unpacked one layer of 20 MB, and waits for the second half of another
  mkdir -p /var/registry && cd /var/registry
  for layer in 1 2; do head -c 20M /dev/urandom >file && tar -cf $layer.tar file; done
  cat >serve.cjs <<'END'
const { readFileSync } = require('node:fs');
const digestOf = (body) => `sha256:${require('node:crypto').createHash('sha256').update(body).digest('hex')}`;
const type = (name) => `application/vnd.oci.image.${name}`;
const describe = (name, body) => ({ mediaType: type(name), digest: digestOf(body), size: body.length });
const layers = ['1.tar', '2.tar'].map((file) => readFileSync(`${__dirname}/${file}`));
const architecture = process.arch.replace('x64', 'amd64');
const config = JSON.stringify({ architecture, os: 'linux', rootfs: { type: 'layers', diff_ids: layers.map(digestOf) } });
const manifest = JSON.stringify({ schemaVersion: 2, mediaType: type('manifest.v1+json'),
  config: describe('config.v1+json', config), layers: layers.map((layer) => describe('layer.v1.tar', layer)) });
const blobs = new Map([config, ...layers].map((body) => [digestOf(body), body]));
require('node:http').createServer(({ url }, response) => {
  const body = blobs.get(url.split(/[/?]/)[4]) ?? manifest;
  response.writeHead(200, { 'content-type': type('manifest.v1+json'), 'content-length': body.length, 'docker-content-digest': digestOf(body) });
  if (body === layers[1]) response.write(body.subarray(0, body.length / 2));
  else response.end(body);
}).listen(5001, '127.0.0.1');
END
  daemon registry "$(command -v node)" /var/registry/serve.cjs
  await 'busybox wget -qO- http://127.0.0.1:5001/v2/'
  pod puller "hostNetwork: true, containers: [{name: main, image: 'localhost:5001/big:1'}]"
  await 'k8s_ctr content active | grep -E "\s(9|10)\.[0-9]+ ?MB"'
  await 'k8s_ctr snapshots usage | grep -E "^sha256.*\s20\.[0-9] MiB"'
}

interrupted-pull() { ## after stalled-pull: containerd dies, and leaves the pull's lease
  systemctl kill --kill-whom main -s STOP containerd
  systemctl stop registry
  kubectl delete pod puller --force &>/dev/null
  local pid=$(main_pid containerd)
  systemctl kill --kill-whom main -s KILL containerd
  await "[[ \$(main_pid containerd) != $pid ]] && ctr version"
}

pinned-snapshot() { ## a snapshot of 20 MB that someone made with ctr, and the same in another namespace
  local namespace
  for namespace in k8s.io moby; do
    head -c 20M /dev/urandom >"$(ctr -n $namespace snapshots prepare --mounts scratch | jq -r '.[0].Source')/data"
  done
}

expired-lease() { ## with the kubelet paused: a blob of 20 MB that nothing holds, and a lease that has expired
  systemctl kill -s STOP kubelet
  # The collector counts changes from its last run.
  k8s_ctr leases create --id first >/dev/null && k8s_ctr leases delete --sync first
  k8s_ctr leases create --id expired --expires 1s >/dev/null
  head -c 20M /dev/urandom | k8s_ctr content ingest orphan
}
