import { resourcePath } from '../../platform/kube/paths.ts';
import { defineSource } from '../source.ts';

interface CsiNode {
  spec?: { drivers?: { name: string }[] | null };
}

export const csiDrivers = defineSource({
  name: 'csi-drivers',
  needs: ['kubelet', 'node-pods'],
  async read({ api, host, signal }, { kubelet, 'node-pods': { node } }) {
    const csiNode = await api().get<CsiNode>(resourcePath('storage.k8s.io/v1', 'csinodes', undefined, node), {
      signal,
    });
    // A driver that is just starting has its socket before the kubelet lists it.
    const sockets = (await host.reader({ signal })('listFolder', `${kubelet.root}/plugins_registry`)) ?? [];
    const listed = (csiNode?.spec?.drivers ?? []).map(({ name }) => name);
    return [...new Set([...listed, ...sockets.map((name) => name.replace(/(-reg)?\.sock$/, ''))])];
  },
});
