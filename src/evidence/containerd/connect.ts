import { CRI_NAMESPACE } from '../../core/node/containerd.ts';
import { CONTAINERD, CRIO } from '../../core/node/runtime.ts';
import type { Containerd } from '../../platform/containerd/methods.ts';
import type { Kubelet } from '../node/node.ts';
import { Absent, Unavailable, type ReadContext } from '../source.ts';

/** Kubernetes' namespace of the kubelet's containerd. `what` is what another runtime may have too, as in "leases". */
export async function kubeletsContainerd(
  { host, signal }: Pick<ReadContext, 'host' | 'signal'>,
  { runtimeEndpoint = '' }: Kubelet,
  what: string,
): Promise<Containerd> {
  const runtime = await host.runtime(runtimeEndpoint);
  const { name } = await runtime.version(signal);
  if (name === CRIO) throw new Absent(`the runtime is ${name}, not containerd`);
  // Docker has a containerd, but not one that the kubelet speaks to.
  if (name !== CONTAINERD) throw new Unavailable(`the runtime is ${name}, whose ${what} are not looked for`);
  return { channel: runtime.channel, namespace: CRI_NAMESPACE, signal };
}
