// What the real kubelet leaves when CSI drivers fail, side by side with pods that are well.
import { expect, it } from 'vitest';
import type { CsiScene } from '../../lab/csi/scene.ts';
import type { Lab } from '../../lab/harness.ts';

const containing = (text) => expect.stringContaining(text);

/** Each has a pod of its name, which is deleted. */
export const DOOMED = {
  'unpublish-fails': 'disk.lab',
  'unpublish-lies': 'disk.lab',
  'unstage-fails': 'disk.lab',
  'metadata-lost': 'disk.lab',
  'published-driverless': 'old-share.lab',
  'staged-driverless': 'old-disk.lab',
};

export function findAndReclaim(lab: Lab, scene: CsiScene): void {
  let healthy, precious;

  it('finds nothing in pods that run, or whose volumes are still being set up', async () => {
    await lab.fault('csi-driver');
    await scene.addVolumes({
      ...DOOMED,
      'healthy-shared': 'disk.lab',
      'healthy-inline': 'share.lab',
      'healthy-staging': 'disk.lab',
      'healthy-retrying': 'share.lab',
    });
    await scene.fail({ 'healthy-staging.stage': 'hang', 'healthy-retrying.publish': 'error' });
    await scene.addPods({ 'healthy-staging': {}, 'healthy-retrying': {} });
    await scene.runPods({
      ...Object.fromEntries(Object.keys(DOOMED).map((name) => [name, {}])),
      'healthy-shared': {},
      'healthy-subpath': { claim: 'healthy-shared', subPath: true },
      'healthy-inline': { inline: 'share.lab', subPath: true },
    });
    await scene.untilCalled('publish', 'healthy-retrying');
    await lab.until(
      `mountpoint ${scene.stagedAt('healthy-staging')} && (($(kubectl get pods | grep -c Running) == 9))`,
    );

    expect(await scene.bilge('scan')).toEqual({ findings: {}, actions: [] });
    [healthy, precious] = [await scene.healthy(), await scene.precious()];
  });

  it('names the cause of each leak', async () => {
    await scene.fail({
      'unpublish-fails.unpublish': 'error',
      'unpublish-lies.unpublish': 'lie',
      'unstage-fails.unstage': 'error',
      'staged-driverless.unstage': 'error',
    });
    await lab.sh(`rm ${scene.stagedAt('metadata-lost').replace(/globalmount$/, 'vol_data.json')}`);
    await scene.uninstall('old-share.lab');
    await lab.kubectl('delete', 'pod', '--wait=false', ...Object.keys(DOOMED));
    await scene.untilCalled('unstage', 'staged-driverless');
    await scene.uninstall('old-disk.lab');
    await scene.untilCalled('unpublish', 'unpublish-fails');
    await scene.untilKubeletLogs('TearDown failed.*published-driverless');
    await lab.kubectl('delete', 'pod', '--force', 'unpublish-fails', 'published-driverless');
    await scene.untilKubeletLogs('unpublish-lies.*still mounted by other references');
    await scene.untilCalled('unstage', 'unstage-fails');
    await lab.until(`kubectl get pod unpublish-lies -o 'jsonpath={.status.phase}' | grep -E 'Succeeded|Failed'
      test ! -e ${scene.publishedAt('metadata-lost')}`);
    // A pod claims its volume until the API has it as ended.
    await lab.until(`left=$(kubectl get pods metadata-lost unstage-fails staged-driverless --ignore-not-found -o json)
      jq -se 'all(.[].items[]; .status.phase | IN("Succeeded", "Failed"))' <<<"$left"`);

    expect((await scene.bilge('scan')).findings).toEqual({
      'terminated-pod-volume unpublish-fails': containing('disruptive: CSI driver disk.lab is still registered'),
      'terminated-pod-volume unpublish-lies': containing('disruptive: CSI driver disk.lab is still registered'),
      'terminated-pod-volume published-driverless': containing('safe: CSI driver old-share.lab is not registered'),
      'orphaned-staging-mount unstage-fails': containing('disruptive: CSI driver disk.lab is still registered'),
      'orphaned-staging-mount staged-driverless': containing('disruptive: CSI driver old-disk.lab is not registered'),
      'orphaned-staging-mount metadata-lost': containing('disruptive: its vol_data.json has gone'),
    });
  });

  it('unmounts all but the staging mounts that the kubelet would hand to the next pod', async () => {
    const { actions, findings } = await scene.bilge('reclaim', '--yes', '--allow', 'disruptive');
    // What is left of the pod whose driver lied can go too, if the runtime has already forgotten that pod.
    expect(actions.filter((action) => !/^(remove-pod-dir|unmount-staging) unpublish-lies done/.test(action))).toEqual([
      'unmount published-driverless done',
      'unmount unpublish-fails done',
      'unmount unpublish-lies done',
      'unmount-staging metadata-lost done',
      'unmount-staging staged-driverless done',
      'unmount-staging unstage-fails done',
    ]);
    expect(findings).toMatchObject({
      'orphaned-staging-mount unpublish-fails': expect.stringMatching(/^manual: .*waiting to unpublish/),
      'orphaned-staging-mount published-driverless': expect.stringMatching(/^manual: .*waiting to unpublish/),
    });
    expect([await scene.healthy(), await scene.precious()]).toEqual([healthy, precious]);

    // While it fails to unpublish a volume, the kubelet does not stage it again.
    await scene.runPods({ replacement: { claim: 'unpublish-fails' } });
    expect(await lab.sh("journalctl -o cat -u csi@disk.lab | grep -c '^stage unpublish-fails '")).toBe('1\n');
  });
}
