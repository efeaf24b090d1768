import type { Channel, Method } from './channel.ts';

const VERSION: Method = {
  service: 'RuntimeService',
  name: 'Version',
  messages: {
    VersionRequest: { fields: {} },
    VersionResponse: { fields: { name: { id: 2, type: 'string' }, version: { id: 3, type: 'string' } } },
  },
};

/** The runtime's own, such as `containerd` and `1.7.24`. */
export interface RuntimeVersion {
  name: string;
  version: string;
}

export async function readVersion(channel: Channel, signal?: AbortSignal): Promise<RuntimeVersion> {
  return (await channel.call(VERSION, {}, signal)) as RuntimeVersion;
}
