import { ReplyTooLarge, type Channel, type Method } from './channel.ts';
import { POD_UID_LABEL, type PodFilter } from './fields.ts';

const LIST: Method = {
  service: 'containerd.services.containers.v1.Containers',
  headers: { 'containerd-namespace': 'k8s.io' },
  name: 'List',
  messages: {
    ListRequest: { fields: { filters: { id: 1, type: 'string', rule: 'repeated' } } },
    ListResponse: { fields: { containers: { id: 1, type: 'Container', rule: 'repeated' } } },
    Container: { fields: { id: { id: 1, type: 'string' } } },
  },
};

const HEX_DIGITS = Array.from({ length: 16 }, (_, digit) => digit.toString(16));
const LONGEST_PREFIX = 8;

/** From containerd's own API, which unlike CRI can be asked for the ids that start with some digits. */
export function readRecordIds(
  channel: Channel,
  kind: 'sandbox' | 'container',
  { podUid }: PodFilter,
  signal?: AbortSignal,
): Promise<string[]> {
  const ofPod = podUid === undefined ? '' : `,labels."${POD_UID_LABEL}"==${JSON.stringify(podUid)}`;

  async function startingWith(prefix: string): Promise<string[]> {
    const filters = [`labels."io.cri-containerd.kind"==${kind},id~="^${prefix}"${ofPod}`];
    try {
      const { containers } = (await channel.call(LIST, { filters }, signal)) as { containers: { id: string }[] };
      return containers.map(({ id }) => id);
    } catch (error) {
      if (!(error instanceof ReplyTooLarge) || prefix.length >= LONGEST_PREFIX) throw error;
      return under(prefix);
    }
  }

  async function under(prefix: string): Promise<string[]> {
    const ids: string[][] = [];
    for (const digit of HEX_DIGITS) ids.push(await startingWith(prefix + digit));
    return ids.flat();
  }

  return under('');
}
