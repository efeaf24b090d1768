import type { Systemd } from '../../../model/systemd.ts';
import { readProperty } from '../../../platform/systemd/units.ts';
import { Absent, defineSource, type ReadContext } from '../../source.ts';

export type SystemdContext = Pick<ReadContext, 'host' | 'signal'>;

export const systemd = defineSource({ name: 'systemd', needs: ['kubelet'], read: readSystemd });

export async function readSystemd({ host, signal }: SystemdContext): Promise<Systemd> {
  const read = host.reader({ signal });
  if (!(await read('fileStatus', '/run/systemd/system', 'follow')))
    throw new Absent('this machine does not run systemd');
  const bus = await host.systemd(signal);
  const kilobytes = /^VmRSS:\s+(\d+)/m.exec((await read('readText', '/proc/1/status')) ?? '')?.[1];
  return {
    version: (await readProperty<string>(bus, 'Version', signal)).replace(/^systemd /, ''),
    names: await readProperty<number>(bus, 'NNames', signal),
    memoryBytes: kilobytes === undefined ? undefined : Number(kilobytes) * 1024,
  };
}
