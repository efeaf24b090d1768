import type { Channel, Method } from './channel.ts';
import { IMAGE_SPEC } from './read-images.ts';

const DEADLINE_MS = 120_000;

const REMOVE_IMAGE: Method = {
  service: 'ImageService',
  name: 'RemoveImage',
  messages: {
    RemoveImageRequest: { fields: { image: { id: 1, type: 'ImageSpec' } } },
    RemoveImageResponse: { fields: {} },
    ...IMAGE_SPEC,
  },
};

/** Drops all its tags. containerd checks neither that it is unused nor that it is not pinned. */
export async function removeImage(channel: Channel, id: string, signal: AbortSignal): Promise<void> {
  await channel.call(REMOVE_IMAGE, { image: { image: id } }, signal, DEADLINE_MS);
}
