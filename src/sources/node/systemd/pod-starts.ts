import type { PodStarts } from '../../../model/systemd.ts';
import { resourcePath } from '../../../platform/kube/paths.ts';
import { withLinkedSignal } from '../../../platform/linked-signal.ts';
import { defineSource, type ReadContext } from '../../source.ts';

/** The first leaves out image pulls and init containers. A kubelet before 1.26 has only the second. */
const HISTOGRAMS = ['kubelet_pod_start_sli_duration_seconds', 'kubelet_pod_start_duration_seconds'];
const DEADLINE_MS = 3000;

export const podStarts = defineSource({
  name: 'pod-starts',
  needs: ['systemd'],
  after: ['node-pods'],
  read: async (context, { 'node-pods': pods }) => ({ total: pods && (await readPodStarts(context, pods.node)) }),
});

/** Undefined where it cannot be read. It takes `get nodes/proxy`, which most roles rightly lack, and decides nothing. */
async function readPodStarts({ api, signal }: ReadContext, node: string): Promise<PodStarts | undefined> {
  const path = `${resourcePath('v1', 'nodes', undefined, node)}/proxy/metrics`;
  const client = api();
  const lines = await withLinkedSignal([signal, AbortSignal.timeout(DEADLINE_MS)], (either) =>
    client.lines(path, (line) => line.startsWith('kubelet_pod_start_'), { signal: either }),
  ).catch(() => []);
  const value = (name: string): number => Number(lines.find((line) => line.startsWith(`${name} `))?.split(' ')[1]);
  return HISTOGRAMS.map((name) => ({ count: value(`${name}_count`), seconds: value(`${name}_sum`) })).find(
    ({ count, seconds }) => count >= 0 && seconds >= 0,
  );
}
