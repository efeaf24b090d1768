import { rm } from 'node:fs/promises';
import path from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { labTools } from '../lab/availability.mjs';
import { describeLab } from '../lab/harness.ts';
import { run, stdoutOf } from '../lab/process.ts';

const out = path.resolve('.build', `standalone-${process.pid}`);

describeLab('the standalone archive, on a host with no Node.js', (lab) => {
  /** Through a symlink, as a hook would: with no PATH, and with settings meant for another Node. */
  const standalone = (...args: string[]) =>
    lab.run(['env', '-i', 'KUBECONFIG=/etc/lab/kubeconfig', 'NODE_OPTIONS=--require=/nowhere', '/tmp/hook', ...args]);

  beforeAll(async () => {
    const node = path.join(labTools, 'node-lts/bin/node');
    const archive = stdoutOf('package', await run(['node', 'scripts/package.mjs', '--node', node, '--out', out]));
    await lab.sh(`
      mkdir '/var/lib/with space'
      tar -xzf '${archive.trim()}' --strip-components 1 -C '/var/lib/with space'
      ln -s '/var/lib/with space/bilge' /tmp/hook
      mount -t tmpfs none /opt/k8s/node-lts
      mount -t tmpfs none "$(realpath node_modules)"
      for node in $(type -aP node nodejs | xargs realpath | sort -u); do mount --bind /dev/null "$node"; done`);
    await lab.fault('tmpfs-orphan');
  });
  afterAll(() => rm(out, { recursive: true, force: true }));

  test('scans the node', async () => {
    expect((await lab.run(['node', '--version'])).status).not.toBe(0);
    const { status, stdout, stderr } = await standalone('scan', '--scope', 'node', '--min-age', '0s');
    expect(status, stderr).toBe(1);
    expect(stdout).toContain('terminated-pod-volume');
  });

  test('unmounts, which needs koffi', async () => {
    const flags = ['--scope', 'node', '--rule', 'terminated-pod-volume', '--min-age', '0s', '-o', 'json'];
    const { stdout, stderr } = await standalone('reclaim', '--yes', ...flags);
    expect(JSON.parse(stdout).actions, stderr).toContainEqual(
      expect.objectContaining({ action: 'unmount', outcome: 'done' }),
    );
  });

  test('carries its licences', async () => {
    await lab.sh(`cd '/var/lib/with space'
      ls LICENSE app/THIRD-PARTY-NOTICES.txt app/node_modules/koffi/LICENSE.txt node/licenses/{nodejs,icu}/LICENSE`);
  });
});
