import { unlessGone, type Channel, type Method } from './channel.ts';

const SANDBOX_NETWORK: Method = {
  service: 'RuntimeService',
  name: 'PodSandboxStatus',
  request: { id: { id: 1, type: 'string' } },
  response: { status: { id: 1, type: 'Status' } },
  messages: {
    Status: { network: { id: 5, type: 'Network' } },
    Network: { ip: { id: 1, type: 'string' }, others: { id: 2, type: 'Address', rule: 'repeated' } },
    Address: { ip: { id: 1, type: 'string' } },
  },
};

interface Answer {
  status: { network: { ip: string; others: { ip: string }[] } | null } | null;
}

/** Of every family. None for a sandbox that has gone, or is on the host's network. */
export async function readSandboxAddresses(channel: Channel, id: string, signal: AbortSignal): Promise<string[]> {
  const network = (await unlessGone(channel.call<Answer>(SANDBOX_NETWORK, { id }, signal)))?.status?.network;
  return network ? [network, ...network.others].flatMap(({ ip }) => ip || []) : [];
}
