import type { Channel, Method } from './channel.ts';

const CONTAINER_STATUS: Method = {
  service: 'RuntimeService',
  name: 'ContainerStatus',
  request: { id: { id: 1, type: 'string' } },
  response: { status: { id: 1, type: 'ContainerStatus' } },
  messages: {
    ContainerStatus: { mounts: { id: 14, type: 'Mount', rule: 'repeated' } },
    Mount: {
      containerPath: { id: 1, type: 'string' },
      hostPath: { id: 2, type: 'string' },
      readonly: { id: 3, type: 'bool' },
    },
  },
};

interface AskedMount {
  containerPath: string;
  hostPath: string;
  readonly: boolean;
}

/** What the kubelet asked to have mounted in a container. The runtime remembers it after the container has stopped. */
export async function readContainerMounts(channel: Channel, id: string, signal: AbortSignal): Promise<AskedMount[]> {
  const { status } = await channel.call<{ status: { mounts: AskedMount[] } | null }>(CONTAINER_STATUS, { id }, signal);
  return status?.mounts ?? [];
}
