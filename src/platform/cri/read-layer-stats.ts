import type { Channel, Method } from './channel.ts';
import { POD_UID_LABEL, stringMap } from './fields.ts';

const LIST_CONTAINER_STATS: Method = {
  service: 'RuntimeService',
  name: 'ListContainerStats',
  messages: {
    ListContainerStatsRequest: { fields: {} },
    ListContainerStatsResponse: { fields: { stats: { id: 1, type: 'ContainerStats', rule: 'repeated' } } },
    ContainerStats: {
      fields: { attributes: { id: 1, type: 'ContainerAttributes' }, writableLayer: { id: 4, type: 'LayerUsage' } },
    },
    ContainerAttributes: { fields: { id: { id: 1, type: 'string' }, labels: stringMap(3) } },
    LayerUsage: {
      fields: {
        fsId: { id: 2, type: 'LayerFilesystem' },
        usedBytes: { id: 3, type: 'LayerAmount' },
        inodesUsed: { id: 4, type: 'LayerAmount' },
      },
    },
    LayerFilesystem: { fields: { mountpoint: { id: 1, type: 'string' } } },
    LayerAmount: { fields: { value: { id: 1, type: 'uint64' } } },
  },
};

interface ContainerStats {
  attributes: { id: string; labels: Record<string, string> } | null;
  writableLayer: {
    fsId: { mountpoint: string } | null;
    usedBytes: { value: string } | null;
    inodesUsed: { value: string } | null;
  } | null;
}

export interface LayerStats {
  containerId: string;
  podUid: string;
  /** A folder on the filesystem that holds the layer. */
  folder: string;
  diskBytes: number;
  inodes: number;
}

/** The size of each container's writable layer, as the runtime last measured it. */
export async function listLayerStats(channel: Channel, signal?: AbortSignal): Promise<LayerStats[]> {
  const { stats } = (await channel.call(LIST_CONTAINER_STATS, {}, signal)) as { stats: ContainerStats[] };
  return stats.map(({ attributes, writableLayer }) => ({
    containerId: attributes?.id ?? '',
    podUid: attributes?.labels[POD_UID_LABEL] ?? '',
    folder: writableLayer?.fsId?.mountpoint ?? '',
    diskBytes: Number(writableLayer?.usedBytes?.value ?? 0),
    inodes: Number(writableLayer?.inodesUsed?.value ?? 0),
  }));
}
