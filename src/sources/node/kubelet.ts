import { hostname } from 'node:os';
import { resolve } from 'node:path';
import type { Reader } from '../../platform/host.ts';
import type { RunningProgram } from '../../platform/linux/processes.ts';
import { Absent, defineSource } from '../source.ts';
import { readKubeletConfig } from './kubelet/config.ts';
import { DISTRIBUTIONS, KUBEADM, type Distribution } from './kubelet/distributions.ts';
import { isTrue, parseFlags, splitWords } from './kubelet/flags.ts';
import { findKubelet } from './kubelet/process.ts';

/** The operator's flags come first, then the running kubelet's own, then its distribution's defaults. */
export const kubelet = defineSource({
  name: 'kubelet',
  async read({ host, signal }) {
    if (process.platform !== 'linux') throw new Absent('this machine does not run Linux');
    const read = host.reader({ signal });
    const running = await findKubelet(read);
    const distribution = await findDistribution(read, running);
    const flags = await flagsOf(read, distribution, running);
    const pathFlag = (name: string): string | undefined => {
      const value = flags.get(name);
      return value ? resolve(running?.workingDirectory ?? '/', value) : undefined;
    };

    const given = host.options.kubeletRoot === undefined ? undefined : resolve(host.options.kubeletRoot);
    const wanted = given ?? pathFlag('root-dir') ?? distribution.root;
    const root = await read('resolveLinks', wanted);
    if (root === undefined && !running && given === undefined)
      throw new Absent(`no kubelet runs here, and there is no ${wanted}`);
    if (process.getuid?.() !== 0) throw new Error('this machine is a node, and only root can inspect it');
    if (running?.sharesOurMounts === false) {
      throw new Error(
        `the kubelet is in another mount namespace; run bilge under nsenter --mount --target ${String(running.pid)}`,
      );
    }
    if (root === undefined) throw new Error(`the kubelet root ${wanted} does not exist; check --kubelet-root`);

    const config = await readKubeletConfig(read, pathFlag('config'), pathFlag('config-dir'));
    const endpoint =
      host.options.runtimeEndpoint ?? flags.get('container-runtime-endpoint') ?? config.containerRuntimeEndpoint;
    return {
      pid: running?.pid,
      root,
      nodeName: host.options.nodeName ?? (flags.get('hostname-override') ?? hostname()).trim().toLowerCase(),
      runtimeEndpoint: endpoint ?? (await firstSocket(read, distribution.sockets)),
      kubeconfig: pathFlag('kubeconfig') ?? distribution.kubeconfig,
      staticPodPath: pathFlag('pod-manifest-path') ?? config.staticPodPath ?? distribution.staticPodPath,
      hasStaticPodUrl: Boolean(flags.get('manifest-url') ?? config.staticPodURL),
      podLogsDir: config.podLogsDir ?? '/var/log/pods',
      keepsTerminatedVolumes: isTrue(flags.get('keep-terminated-pod-volumes')),
    };
  },
});

async function findDistribution(read: Reader, running: RunningProgram | undefined): Promise<Distribution> {
  const possible = DISTRIBUTIONS.filter(({ programs }) => !running || programs.includes(running.name));
  for (const distribution of possible) {
    const { marker } = distribution;
    if (marker !== undefined && (await read('fileStatus', marker, 'follow').catch(() => undefined)))
      return distribution;
  }
  return possible.at(-1) ?? KUBEADM;
}

async function flagsOf(
  read: Reader,
  { flagsFile }: Distribution,
  running?: RunningProgram,
): Promise<Map<string, string>> {
  if (flagsFile === undefined) return parseFlags(running?.name === 'kubelet' ? running.argv : []);
  const text = (await read('readText', flagsFile)) ?? '';
  return parseFlags(
    splitWords(
      text
        .replaceAll('${SNAP_COMMON}', '/var/snap/microk8s/common')
        .replaceAll('${SNAP_DATA}', '/var/snap/microk8s/current'),
    ),
  );
}

async function firstSocket(read: Reader, paths: string[]): Promise<string | undefined> {
  for (const path of paths) if ((await read('fileStatus', path, 'follow'))?.kind === 'socket') return path;
  return undefined;
}
