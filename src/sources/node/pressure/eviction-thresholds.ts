import type { EvictionThresholds, Reading, Signal } from '../../../model/pressure.ts';
import { defineSource } from '../../source.ts';
import { chooseLaunch } from '../kubelet/choice.ts';
import { readConfigFiles } from '../kubelet/config.ts';
import { evictionSettings } from '../kubelet/eviction.ts';
import { findKubelets } from '../kubelet/process.ts';

/** From the kubelet's flags and files, since /configz takes a right that also allows exec. */
export const evictionThresholds = defineSource({
  name: 'eviction-thresholds',
  needs: ['kubelet', 'mounts', 'signals'],
  async read({ host, signal }, { kubelet, mounts, signals }) {
    const read = host.reader({ signal });
    const { launch, pid } = await chooseLaunch(
      read,
      () => Promise.resolve(mounts),
      await findKubelets(read),
      kubelet.root,
    );
    const settings = evictionSettings(launch, await readConfigFiles(read, launch, pid !== undefined));
    return withContainerfs(settings, signals);
  },
});

/** The kubelet overrides containerfs's own: with imagefs's when those two share a disk apart from nodefs, else nodefs's. */
function withContainerfs(settings: EvictionThresholds, readings: Reading[]): EvictionThresholds {
  const filesystemOf = (name: Signal): string | undefined => readings.find(({ signal }) => signal === name)?.filesystem;
  const own = filesystemOf('containerfs.available');
  const isWithImages = own !== undefined && own === filesystemOf('imagefs.available');
  const origin = isWithImages && own !== filesystemOf('nodefs.available') ? 'imagefs' : 'nodefs';
  const copy = (amounts: EvictionThresholds['hard']): EvictionThresholds['hard'] => ({
    ...amounts,
    'containerfs.available': amounts[`${origin}.available`],
    'containerfs.inodesFree': amounts[`${origin}.inodesFree`],
  });
  return { hard: copy(settings.hard), soft: copy(settings.soft), minimumReclaim: copy(settings.minimumReclaim) };
}
