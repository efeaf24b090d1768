// Leaks, most of them with users' data in or behind them.
import { createHash, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { NOT_DUE } from '../../lab/schedule.mjs';
import { api, list, mountPoints, pathOf, PODS, sh, until } from './node.ts';
import type { Scene } from './scene.ts';

function leakMount(scene: Scene, name: string, source: string, path: string, isReclaimable = true): string {
  // The kubelet removes an empty orphan folder within two seconds.
  sh('systemctl kill -s STOP kubelet');
  scene.mount(source, path);
  sh('systemctl kill -s CONT kubelet');
  scene.leaks.push({
    name,
    identity: path,
    isReclaimable,
    isKubelets: true,
    isThere: () => mountPoints().includes(path),
  });
  return path;
}

function orphanMemory(scene: Scene, name: string, isReclaimable?: boolean): string {
  const path = `${scene.orphanFolder()}/volumes/kubernetes.io~empty-dir/cache`;
  writeFileSync(`${leakMount(scene, name, '-t tmpfs tmpfs', path, isReclaimable)}/big`, Buffer.alloc(2 ** 21));
  return path;
}

function csiMount(scene: Scene, name: string, path: string, isReclaimable?: boolean): void {
  leakMount(scene, name, `--bind ${scene.preciousFolder(name)}`, path, isReclaimable);
  const data = { driverName: 'gone.csi.example', specVolID: name, volumeHandle: scene.id };
  writeFileSync(`${dirname(path)}/vol_data.json`, JSON.stringify(data));
}

async function pileUp(scene: Scene, name: string, ownsClaim: boolean): Promise<void> {
  const containers = [{ name: 'main', image: 'localhost:1/absent' }];
  const spec = { template: { spec: { restartPolicy: 'Never', terminationGracePeriodSeconds: 1, containers } } };
  const ownerOf = ({ apiVersion, kind, metadata: { name, uid } }) => [
    { apiVersion, kind, name, uid, controller: true },
  ];
  const cronJob = await scene.create('CronJob', name, { spec: { schedule: NOT_DUE, jobTemplate: { spec } } });
  for (const age of [4, 3, 2, 1]) {
    const minute = Math.floor(Date.now() / 60_000) - age;
    const annotations = { 'batch.kubernetes.io/cronjob-scheduled-timestamp': new Date(minute * 60_000).toISOString() };
    const job = await scene.create('Job', `${name}-${minute}`, {
      metadata: { ownerReferences: ownerOf(cronJob), annotations },
      spec,
    });
    const path = pathOf('Job', job.metadata.name);
    if (ownsClaim && age === 3) {
      await scene.create('PersistentVolumeClaim', name, {
        metadata: { ownerReferences: ownerOf(job), annotations: { 'kubebilge.dev/keep': 'true' } },
        spec: { accessModes: ['ReadWriteOnce'], storageClassName: 'none', resources: { requests: { storage: '1Mi' } } },
      });
      scene.preciousObjects.push(pathOf('PersistentVolumeClaim', name));
    }
    // The newest run stays. A pile of which one is out of reach may be left as too small.
    const isReclaimable = age > 1 && !ownsClaim;
    scene.leaks.push({
      name: `job-${age}`,
      identity: job.metadata.uid,
      isReclaimable,
      isThere: () => api('GET', path),
    });
  }
  await until('the runs to be stuck', async () => (await runsOf(name)).filter(isStuck).length === 4);
}

const isStuck = ({ status }) => /Image/.test(status.containerStatuses?.[0].state.waiting?.reason);
const runsOf = async (name: string) => (await list('Pod')).filter(({ metadata }) => metadata.name.startsWith(name));

/** A kubelet that starts reports every waiting pod as being created, until it has tried the pull with a new Event. */
export function stuckAgain(): Promise<unknown> {
  return until('the runs to be stuck again', async () => {
    const pulls = (await list('Event')).filter(({ reason }) => reason === 'Pulling');
    const pullsOf = ({ metadata }) => pulls.filter(({ involvedObject }) => involvedObject.uid === metadata.uid).length;
    return (await runsOf('pile-')).every((pod) => pullsOf(pod) > 1 && isStuck(pod));
  });
}

export const LEAKS = {
  memory: (scene) => orphanMemory(scene, 'memory'),
  subpath(scene) {
    const path = `${scene.orphanFolder()}/volume-subpaths/data/main/0`;
    leakMount(scene, 'subpath', `--bind ${scene.preciousFolder('subpath')}`, path);
  },
  csi: (scene) => csiMount(scene, 'csi', `${scene.orphanFolder()}/volumes/kubernetes.io~csi/csi/mount`),
  staging(scene) {
    const hash = createHash('sha256').update(scene.id).digest('hex');
    const folder = scene.orphanFolder(`/var/lib/kubelet/plugins/kubernetes.io/csi/gone.csi.example/${hash}`);
    csiMount(scene, 'staging', `${folder}/globalmount`, false);
  },
  async unit(scene) {
    const identity = `run-r${scene.id}.scope`;
    const description = `Kubernetes transient mount for ${PODS}/${randomUUID()}/volumes/kubernetes.io~secret/token`;
    sh(`systemd-run --quiet --scope --unit ${identity} -p DefaultDependencies=no -p RuntimeMaxSec=100ms \\
      --description '${description}' sleep 30 || true`);
    const isThere = () => sh(`systemctl list-units --state failed --no-legend ${identity}`) !== '';
    await until('the unit to fail', isThere);
    scene.leaks.push({ name: 'unit', identity, isReclaimable: true, isThere });
  },
  'pile-up': (scene) => pileUp(scene, `pile-${scene.id}`, false),
  'pile-up-with-claim': (scene) => pileUp(scene, `owner-${scene.id}`, true),
};

/** A kubelet that starts deletes through these itself, so they are planted only where none will. */
export const LEAKS_UNTIL_RESTART = {
  'mount-in-orphan'(scene) {
    scene.mount(
      `--bind ${scene.preciousFolder('in-orphan')}`,
      `${orphanMemory(scene, 'mount-in-orphan', false)}/inner`,
    );
  },
  'mount-on-orphan'(scene) {
    const path = `${scene.orphanFolder()}/volumes/kubernetes.io~empty-dir/data`;
    leakMount(scene, 'mount-on-orphan', `--bind ${scene.preciousFolder('on-orphan')}`, path, false);
  },
};
