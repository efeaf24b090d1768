import { expect, test } from 'vitest';
import { describeVm } from '../lab/vm.ts';

describeVm('the VM', (vm) => {
  test('runs bilge beside a real NFS mount, and keeps stdout, stderr and the status apart', async () => {
    const { status, stdout, stderr } = await vm.run(`
      set -e
      echo kept >/var/precious/file
      nfs-start
      mount -t nfs -o hard,vers=4.1 127.0.0.1:/ /mnt
      cat /mnt/file
      bilge --version
      sleep 1000 &
      printf complaint >&2
      exit 3`);
    expect({ status, stderr }).toEqual({ status: 3, stderr: 'complaint\n' });
    expect(stdout).toMatch(/^kept\n.*\d+\.\d+\.\d+\n$/);
  });
});
