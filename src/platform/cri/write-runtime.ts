import { pause } from '../abort.ts';
import type { Channel, Method } from './channel.ts';
import { GrpcError, UNKNOWN } from './grpc.ts';
import type { Fields } from '../protobuf.ts';
import { IMAGE_SPEC } from './read-images.ts';

/** A runtime answers a stop only when the container has ended, and a sandbox's only when its network plugin has. */
const MARGIN_MS = 5000;
const SANDBOX_DEADLINE_MS = 20_000;
const IMAGE_DEADLINE_MS = 120_000;
const RETRY_PAUSES_MS = [100, 500, 1500];

function method(name: string, request: Fields): Method {
  return { service: 'RuntimeService', name, request, response: {} };
}

const ID = { id: { id: 1, type: 'string' } };
const STOP_CONTAINER = method('StopContainer', { ...ID, timeout: { id: 2, type: 'int64' } });
const REMOVE_CONTAINER = method('RemoveContainer', ID);
const STOP_SANDBOX = method('StopPodSandbox', ID);
const REMOVE_SANDBOX = method('RemovePodSandbox', ID);
const REMOVE_IMAGE: Method = {
  service: 'ImageService',
  name: 'RemoveImage',
  request: { image: { id: 1, type: 'ImageSpec' } },
  response: {},
  messages: IMAGE_SPEC,
};

/**
 * containerd fails a stop with "ttrpc: closed" when the container exits just as it is killed, and a removal while the
 * kubelet's collector makes the same one. CRI lets both be repeated, and the kubelet relies on that.
 */
async function retried(call: () => Promise<unknown>, signal: AbortSignal): Promise<unknown> {
  for (const pauseMs of RETRY_PAUSES_MS) {
    try {
      return await call();
    } catch (error) {
      const { cause } = error as Error;
      if (!(cause instanceof GrpcError && cause.status === UNKNOWN)) throw error;
    }
    await pause(pauseMs, signal);
  }
  return call();
}

/** The runtime sends the container's stop signal, and kills it after the grace period. */
export async function stopContainer(channel: Channel, id: string, graceMs: number, signal: AbortSignal): Promise<void> {
  const request = { id, timeout: Math.ceil(graceMs / 1000) };
  await retried(() => channel.call(STOP_CONTAINER, request, signal, graceMs + MARGIN_MS), signal);
}

/** Kills whatever still runs in it. Stopping is what gives its address back. */
export async function removeSandbox(channel: Channel, id: string, signal: AbortSignal): Promise<void> {
  for (const step of [STOP_SANDBOX, REMOVE_SANDBOX])
    await retried(() => channel.call(step, { id }, signal, SANDBOX_DEADLINE_MS), signal);
}

/** It would kill one that runs. */
export async function removeContainer(channel: Channel, id: string, signal: AbortSignal): Promise<void> {
  await retried(() => channel.call(REMOVE_CONTAINER, { id }, signal), signal);
}

/** Drops all its tags. containerd checks neither that it is unused nor that it is not pinned. */
export async function removeImage(channel: Channel, id: string, signal: AbortSignal): Promise<void> {
  await channel.call(REMOVE_IMAGE, { image: { image: id } }, signal, IMAGE_DEADLINE_MS);
}
