import { expect, it } from 'vitest';
import { describeVm } from '../lab/vm.ts';

// Each volume has a filesystem of its own, so that one's blocked requests are not another's.
const script = `
  set -e; nfs-start
  volume() {
    path=/var/lib/kubelet/pods/$(cat /proc/sys/kernel/random/uuid)/volumes/kubernetes.io~nfs/$1
    mkdir -p $path /var/precious/$1; head -c 1M /dev/urandom >/var/precious/$1/data
    mount -t nfs -o hard,vers=4.1,nosharecache 127.0.0.1:/$1 $path
  }
  waits() { until grep -q '^State:.D' /proc/$1/status; do sleep 0.1; done; }
  mkfifo /run/cut /run/written
  volume idle
  volume reader; (exec <$path/data; read </run/cut; exec cat >/dev/null) & reader=$!
  volume writer; (exec 3>$path/new; echo >/run/written; read </run/written; printf '%65536s' >&3; exec 3>&-) & writer=$!
  read </run/written; until [ -e /proc/$reader/fd/0 ] && readlink /proc/$reader/fd/0 | grep -q data; do sleep 0.1; done
  nfs-cut; echo >/run/cut; echo >/run/written; waits $reader; waits $writer

  set +e
  bilge teardown --yes -o json; echo "status $? mounts $(grep -c /var/lib/kubelet /proc/self/mountinfo)"
  nfs-start; wait $writer; stat -c 'arrived %s' /var/precious/writer/new
`;

describeVm('teardown with hard NFSv4.1 mounts whose server is cut off', (vm) => {
  it('ends with no mount left, says what is still held, and loses no write', async () => {
    const { stdout, stderr } = await vm.run(script);
    const [json, ending] = stdout.split(/^status /m);
    expect(ending, stdout + stderr).toMatch(/^1 mounts 0\narrived 65536\n$/);
    const { actions, findings } = JSON.parse(json);
    const releases = actions.filter(({ action }) => action === 'release-mount');
    expect(releases.map(({ outcome }) => outcome)).toEqual(['done', 'done', 'done']);
    const causeOf = (name) => findings.find(({ subject }) => subject.path?.endsWith(name))?.cause;
    expect(causeOf('reader')).toMatch(/detached, and still held by PID \d+ \(cat\)/);
    expect(causeOf('writer')).toContain('64 KiB of writes had not reached the server');
  });
});
