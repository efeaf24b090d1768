import { expect, it } from 'vitest';
import { describeLab } from '../lab/harness.ts';
import { ANY_AGE, plantOrphan } from './node-state.ts';

/** It fails unless its volumes stay mounted, and keep what it wrote, for as long as it runs. */
function worker(name, seconds) {
  const check = 'grep -q " /cache " /proc/mounts && test -s /cache/mark && test -s /sub/mark';
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, labels: { churn: 'yes' } },
    spec: {
      restartPolicy: 'Never',
      terminationGracePeriodSeconds: 1,
      volumes: [{ name: 'cache', emptyDir: { medium: 'Memory' } }],
      // A volume that was unmounted between the two containers would be empty for the second.
      initContainers: [
        {
          name: 'init',
          image: 'localhost/busybox:1',
          command: ['sh', '-c', 'mkdir /cache/sub; echo 1 | tee /cache/mark /cache/sub/mark'],
          volumeMounts: [{ name: 'cache', mountPath: '/cache' }],
        },
      ],
      containers: [
        {
          name: 'main',
          image: 'localhost/busybox:1',
          command: ['sh', '-c', `${check} && sleep ${seconds} && ${check}`],
          volumeMounts: [
            { name: 'cache', mountPath: '/cache' },
            { name: 'cache', mountPath: '/sub', subPath: 'sub' },
          ],
        },
      ],
    },
  };
}

describeLab('while pods are made and deleted', (lab) => {
  it('a loop of reclaim --yes --min-age 0s harms none, frees no live address or sandbox, and still takes real leaks', async () => {
    const [done, taken] = [[], []];
    let churning = true;
    let runs = 0;
    const loop = (async () => {
      for (; churning; runs++) {
        const { report } = await lab.report('reclaim', '--yes', ...ANY_AGE);
        expect(report.sources.filter(({ status }) => status === 'failed')).toEqual([]);
        taken.push(
          ...report.actions.filter(({ action }) =>
            ['release-address', 'remove-records', 'remove-cgroup'].includes(action),
          ),
        );
        done.push(...report.actions.filter(({ outcome }) => outcome === 'done').map(({ target }) => target));
      }
    })().finally(() => (churning = false));

    const phases = [];
    try {
      const orphan = await plantOrphan(lab, 'memory cache 1M');
      for (let round = 0; churning && (round < 4 || runs < 5); round++) {
        const finishing = [0, 1, 2].map((seconds) => `finishes-${round}-${seconds}`);
        await lab.apply([
          ...finishing.map((name, seconds) => worker(name, seconds)),
          worker(`deleted-${round}`, 999),
          worker(`forced-${round}`, 999),
        ]);
        await lab.until(
          `! kubectl get pods ${finishing.join(' ')} -o custom-columns=:.status.phase --no-headers | grep -vE 'Succeeded|Failed'`,
        );
        phases.push(
          ...(await lab.kubectl('get', 'pods', ...finishing, '-o', 'jsonpath={.items[*].status.phase}')).split(' '),
        );
        await lab.sh(`kubectl delete pod forced-${round} --force; kubectl delete pods -l churn --wait=false`);
      }
      await lab.until(() => done.some((target) => target.startsWith(orphan)));
    } finally {
      churning = false;
      await loop;
    }
    expect(new Set(phases)).toEqual(new Set(['Succeeded']));
    // Churn leaks no address, record or cgroup, so to have taken any would be to have taken a live one.
    expect(taken).toEqual([]);
    expect(
      await lab.sh(`kubectl get events --no-headers | grep -E 'FailedMount|SandboxChanged' | grep finishes- || true`),
    ).toBe('');
  }, 300_000);
});
