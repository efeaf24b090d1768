// The chart's agent on a lab's node, and what can be measured of it from outside.
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';

const AUDIT_LOG = '/run/audit.log';
const POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'Request', users: ['system:serviceaccount:bilge:bilge-agent'] }],
};

/** Restarts the API server with an audit log of the agent's requests. */
export function auditAgent(node) {
  node.sh(`
    echo '${JSON.stringify(POLICY)}' >/etc/lab/audit.json
    sed -i '/^ExecStart=/s|$| --audit-policy-file /etc/lab/audit.json --audit-log-path ${AUDIT_LOG}|' \
      /etc/systemd/system/kube-apiserver.service
    systemctl daemon-reload
    systemctl kill --signal KILL kube-apiserver
    systemctl restart kube-apiserver
    timeout 180 sh -c 'until kubectl get --raw /readyz; do sleep 1; done'`);
}

/** The agent's requests so far. A watch counts when it opens, and `bytes` is the size of what was sent. */
export function requestsOf(node) {
  return node
    .sh(`cat ${AUDIT_LOG}`)
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))
    .filter(({ verb, stage }) => stage === (verb === 'watch' ? 'ResponseStarted' : 'ResponseComplete'))
    .map(({ verb, objectRef, requestURI, requestObject, requestReceivedTimestamp }) => ({
      verb,
      resource: objectRef ? [objectRef.resource, objectRef.subresource].filter(Boolean).join('/') : requestURI,
      at: Date.parse(requestReceivedTimestamp),
      timeoutSeconds: Number(/[?&]timeoutSeconds=(\d+)/.exec(requestURI)?.[1]),
      bytes: requestObject ? JSON.stringify(requestObject).length : 0,
    }));
}

/** Starts idle pods, each with its own sandbox, address and token volume. Returns without waiting for them. */
export function startPods(node, count) {
  node.sh(`kubectl create deployment idle --image localhost/busybox:1 --replicas ${count}`);
}

export function untilPodsRun(node) {
  node.sh('kubectl rollout status deployment/idle --timeout 15m');
}

/** Leaves the memory volumes of `count` vanished pods mounted, with 1 MiB in each. */
export function plantLeaks(node, count) {
  const folders = Array.from({ length: count }, () => `/var/lib/kubelet/pods/${randomUUID()}`);
  // The kubelet removes an empty orphan folder within two seconds.
  node.sh(`trap 'systemctl kill -s CONT kubelet' EXIT; systemctl kill -s STOP kubelet
    for pod in ${folders.join(' ')}; do
      volume=$pod/volumes/kubernetes.io~empty-dir/cache
      mkdir -p $volume && mount -t tmpfs tmpfs $volume && head -c 1M /dev/zero >$volume/big
    done`);
}

/** The agent's PID on this machine, where sampling it is cheap, and the readers of its container's cgroup. */
export function findAgent(node) {
  const id = node
    .sh(`kubectl -n bilge get pods -l app.kubernetes.io/component=agent -o jsonpath='{..containerID}'`)
    .replace('containerd://', '');
  const read = (file) => (existsSync(file) ? readFileSync(file, 'utf8') : '');
  const pid = readdirSync('/proc').find(
    (each) => read(`/proc/${each}/cgroup`).includes(id) && read(`/proc/${each}/cmdline`).includes('\0agent\0'),
  );
  const groups = read(`/proc/${pid}/cgroup`).split('\n');
  const v1 = (controller, file) => {
    const line = groups.map((each) => each.split(':')).find(([, names = '']) => names.split(',').includes(controller));
    return line && read(`/sys/fs/cgroup/${controller}${line[2]}/${file}`);
  };
  const v2 = (file) => read(`/sys/fs/cgroup${groups[0].slice('0::'.length)}/${file}`);
  const field = (text, name) => Number(new RegExp(`^${name} (\\d+)`, 'm').exec(text)[1]);
  return {
    pid,
    cpuMs: () => (v1('cpuacct', 'cpuacct.usage') ?? 1000 * field(v2('cpu.stat'), 'usage_usec')) / 1e6,
    workingSet() {
      const used = v1('memory', 'memory.usage_in_bytes') ?? v2('memory.current');
      return (used - field(v1('memory', 'memory.stat') ?? v2('memory.stat'), 'inactive_file')) / 2 ** 20;
    },
  };
}
