import type { ReplySizes } from '../../core/node/runtime.ts';
import type { Given } from '../../evidence/snapshot.ts';
import type { ReadContext } from '../../evidence/source.ts';
import { replyBytesOf } from '../../platform/cri/read-lists.ts';

/** The `runtime` source asks for the same two lists as the kubelet does. */
export function readRuntimeRecords(_: ReadContext, { runtime }: Given<'runtime'>): Promise<ReplySizes> {
  return Promise.resolve({
    containerBytes: replyBytesOf(runtime.containers),
    sandboxBytes: replyBytesOf(runtime.sandboxes),
  });
}
