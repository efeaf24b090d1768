import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, it } from 'vitest';
import { inFolder } from '../../../src/platform/linux/beneath.ts';
import { surveyKubeletTree } from '../../../src/platform/linux/tree-walk.ts';
import { scratchFolder } from '../scratch-folder.ts';

/** A path that ends in `@` is a symlink. */
function rootWith(...paths) {
  const root = realpathSync(scratchFolder());
  for (const path of paths) {
    mkdirSync(dirname(`${root}/${path}`), { recursive: true });
    if (path.endsWith('@')) symlinkSync('.', `${root}/${path.slice(0, -1)}`);
    else writeFileSync(`${root}/${path}`, 'text');
  }
  return root;
}

describe.runIf(process.platform === 'linux')("the survey of a kubelet's files", () => {
  it.each([
    'pki/kubelet.crt',
    'plugins/driver/csi.sock@',
    'pods/uid/volumeDevices/kubernetes.io~csi/pv@',
    'plugins/kubernetes.io/csi/volumeDevices/pv/data/vol_data.json',
  ])('gives up %s', (path) => {
    expect(surveyKubeletTree(rootWith(path), path.split('/', 1)).kept).toEqual([]);
  });

  it.each([
    'checkpoints/web.tar',
    'seccomp/profiles/audit.json',
    'plugins/driver/volumes/pv/current@',
    'plugins/driver/state.db',
    'plugins/kubernetes.io/csi/volumeDevices/staging/vol_data.json',
    'pods@',
  ])('keeps %s', (path) => {
    const root = rootWith(path);
    const { kept } = surveyKubeletTree(root, path.split(/[/@]/, 1));
    expect(kept.map((each) => each.path)).toEqual([`${root}/${path.replace('@', '')}`]);
  });

  it("keeps a raw block volume's metadata while its mount point stays", () => {
    const volume = 'plugins/kubernetes.io/csi/volumeDevices/pv';
    const root = rootWith(`${volume}/data/vol_data.json`, `${volume}/dev/uid`);
    expect(surveyKubeletTree(root, ['plugins']).metadata).toEqual([]);
  });

  it('does not take a tree behind a symlink for one that is gone', () => {
    const root = rootWith('pods@');
    expect(surveyKubeletTree(root, ['pods', 'uid']).kept).toMatchObject([{ why: 'error' }]);
    expect(surveyKubeletTree(root, ['pki'])).toMatchObject({ removable: 0, kept: [] });
  });

  it.each(['', '.', '..', 'link/file'])('refuses "%s" as a name', (name) => {
    expect(() => inFolder(0, name)).toThrow('is not the name of an entry');
  });
});
