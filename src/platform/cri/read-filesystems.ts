import type { Channel, Method } from './channel.ts';

const IMAGE_FS_INFO: Method = {
  service: 'ImageService',
  name: 'ImageFsInfo',
  messages: {
    ImageFsInfoRequest: { fields: {} },
    ImageFsInfoResponse: {
      fields: {
        imageFilesystems: { id: 1, type: 'FilesystemUsage', rule: 'repeated' },
        containerFilesystems: { id: 2, type: 'FilesystemUsage', rule: 'repeated' },
      },
    },
    FilesystemUsage: { fields: { fsId: { id: 2, type: 'FilesystemIdentifier' } } },
    FilesystemIdentifier: { fields: { mountpoint: { id: 1, type: 'string' } } },
  },
};

type Answer = Record<'imageFilesystems' | 'containerFilesystems', { fsId: { mountpoint: string } | null }[]>;

/** Where the runtime keeps images, and containers' writable layers. CRI calls them mount points, but they need not be. */
export type RuntimeFolders = Record<'imagefs' | 'containerfs', string>;

/** As the kubelet does, this takes the first of each list. */
export async function readRuntimeFolders(channel: Channel, signal?: AbortSignal): Promise<RuntimeFolders> {
  const answer = (await channel.call(IMAGE_FS_INFO, {}, signal)) as Answer;
  const [imagefs, containerfs] = [answer.imageFilesystems, answer.containerFilesystems].map(
    ([first]) => first?.fsId?.mountpoint,
  );
  if (!imagefs?.startsWith('/')) throw new Error('the container runtime does not say where it keeps images');
  return { imagefs, containerfs: containerfs?.startsWith('/') ? containerfs : imagefs };
}
