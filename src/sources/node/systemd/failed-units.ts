import pMap from 'p-map';
import { isKubernetesMountUnit, isKubernetesScope, type FailedUnit } from '../../../model/systemd.ts';
import { listMountFiles, listUnits, readProperty } from '../../../platform/systemd/units.ts';
import { defineSource } from '../../source.ts';
import { patternGroups } from './patterns.ts';

/** Each unit's date costs a call. */
const MOST_DATED = 2000;

export const failedUnits = defineSource({
  name: 'failed-units',
  needs: ['systemd'],
  async read({ host, signal }, { systemd }) {
    const bus = await host.systemd(signal);
    // systemd walks all its units for each call, and the size of the reply goes by the failed ones alone.
    const count = await readProperty<number>(bus, 'NFailedUnits', signal).catch(() => systemd.names);
    let room = MOST_DATED;
    const failed = await listUnits(
      bus,
      ['failed'],
      patternGroups(count, { scopes: true }),
      ({ name, description, path }) =>
        isKubernetesMountUnit(name) || isKubernetesScope(name, description)
          ? { name, path: room-- > 0 ? path : undefined }
          : undefined,
      signal,
    );
    const files = failed.some(({ name }) => name.endsWith('.mount')) ? await listMountFiles(bus, signal) : undefined;
    const transient = failed.filter(({ name }) => !files?.has(name));
    if (room < 0) return transient.map(({ name }) => ({ name }));

    const dated = async ({ name, path }: (typeof failed)[number]): Promise<FailedUnit> => ({
      name,
      failedAt: Math.floor(Number(await readProperty<bigint>(bus, 'InactiveEnterTimestamp', signal, path)) / 1000),
    });
    return pMap(transient, dated, { concurrency: 16 });
  },
});
