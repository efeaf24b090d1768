import { listed } from '../../core/prose.ts';
import { kubeletsContainerd } from '../../evidence/containerd/connect.ts';
import { stillThere } from '../../evidence/node/second-sighting.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { ReadContext } from '../../evidence/source.ts';
import { mayBeStarting, type IdleShim } from './judge.ts';
import type { ShimOperations } from './worker.ts';

/** Every shim is childless for a moment as its pod stops. A healthy node has none that is worth waiting for. */
export async function readShims(context: ReadContext, { kubelet }: Given<'kubelet'>): Promise<IdleShim[]> {
  const endpoint = kubelet.runtimeEndpoint;
  if (endpoint === undefined) return [];
  await kubeletsContainerd(context, kubelet, 'shims');

  const read = context.host.reader<ShimOperations>(context);
  const { idle, unjudged } = await read('findShims', { endpoint });
  if (unjudged.length > 0) context.note(`only runc's shims show when they are idle; not checked: ${listed(unjudged)}`);
  return stillThere(
    context,
    idle.filter((shim) => !mayBeStarting(shim, context.now())),
    ({ pid, startTicks }) => `shim ${pid} ${startTicks}`,
    async () => (await read('findShims', { endpoint })).idle,
  );
}
