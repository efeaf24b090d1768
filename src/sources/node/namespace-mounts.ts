import { defineSource } from '../source.ts';

export const namespaceMounts = defineSource({
  name: 'namespace-mounts',
  needs: ['kubelet'],
  read: ({ host, signal }, { kubelet: { root } }) => host.reader({ signal })('findMountCopies', { root }),
});
