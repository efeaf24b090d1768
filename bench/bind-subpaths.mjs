// Runs on the lab's node: bind-subpaths.mjs FROM TO POD_FOLDER... makes the subPath mounts with those numbers, dealt
// out among the pods' token volumes. It calls mount(2) itself, since mount(8) reads the whole table each time.
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import koffi from 'koffi';

const MS_BIND = 4096;
const [from, to, ...pods] = process.argv.slice(2);
const mount = koffi.load(null).func('int mount(const char *, const char *, const char *, unsigned long, void *)');
if (!existsSync('/etc/lab/kubeconfig')) throw new Error('this runs only in the lab');

const volumes = pods.map((pod) => {
  const [name] = readdirSync(`${pod}/volumes/kubernetes.io~projected`);
  return { source: `${pod}/volumes/kubernetes.io~projected/${name}`, folder: `${pod}/volume-subpaths/${name}/main` };
});
for (let number = Number(from); number < Number(to); number++) {
  const { source, folder } = volumes[number % volumes.length];
  const target = `${folder}/${number}`;
  mkdirSync(target, { recursive: true });
  if (mount(source, target, null, MS_BIND, null)) throw new Error(`cannot mount ${target}: errno ${koffi.errno()}`);
}
