// Readings of the lab that do not go through bilge, to check its claims against.

export const MiB = 2 ** 20;
export const ANY_AGE = ['--min-age', '0s'];
export const EVERYTHING = ['--yes', '--allow', 'disruptive', ...ANY_AGE];

/** Everything that `fault healthy` planted, down to restarts and mount ids. */
export function healthyState(lab) {
  return lab.sh(`
    kubectl get pods,jobs,cronjobs -o json | jq -c '.items[] | select(.metadata.name | startswith("healthy"))
      | [.metadata.uid, .metadata.deletionTimestamp, .spec.suspend, .status.phase, [.status.containerStatuses[]? | .containerID, .restartCount]]'
    kubectl get pods -o json | jq -r '.items[].metadata | select(.name | startswith("healthy")) | .annotations["kubernetes.io/config.hash"] // .uid' |
      grep -Ff - /proc/self/mountinfo | cut -d' ' -f1,5
    cat /var/precious/healthy/data`);
}

export async function mountsMatching(lab, pattern) {
  const paths = (await lab.sh(`cut -d' ' -f5 /proc/self/mountinfo`)).split('\n');
  return paths.filter((path) => pattern.test(path));
}

export function outcomesOf(report) {
  return report.actions.map(({ action, outcome }) => `${action} ${outcome}`);
}

/** Mounts a vanished pod's volumes by a script that has `$pod` as that pod's folder. Returns the folder. */
export async function plantOrphan(lab, script) {
  const pod = `/var/lib/kubelet/pods/${crypto.randomUUID()}`;
  // The kubelet removes an empty orphan folder within two seconds.
  await lab.sh(`trap 'systemctl kill -s CONT kubelet' EXIT; systemctl kill -s STOP kubelet; pod=${pod}
    memory() { v=$pod/volumes/kubernetes.io~empty-dir/$1; mkdir -p $v; mount -t tmpfs tmpfs $v; head -c $2 /dev/zero >$v/big; }
    daemon() { systemd-run --quiet -p DefaultDependencies=no -p Type=exec --unit "$@"; }
    ${script}`);
  return pod;
}

/** For `fault cronjob-pileup`. A tick may have made a Job that has no pod yet. */
export function untilAllRunsAreStuck(lab) {
  return lab.until(`jobs=$(kubectl get jobs -o name | grep -c /hello-)
    (($(kubectl get pods | grep -cE '^hello-.*(ImagePullBackOff|ErrImagePull)') == jobs))`);
}
