import { stringMap, type Channel, type Method } from './channel.ts';
import type { Messages } from '../protobuf.ts';

export interface RuntimeImage {
  id: string;
  repoTags: string[];
  repoDigests: string[];
  size: string;
  pinned: boolean;
}

export const IMAGE_SPEC = { ImageSpec: { image: { id: 1, type: 'string' } } };
const IMAGE: Messages = {
  Image: {
    id: { id: 1, type: 'string' },
    repoTags: { id: 2, type: 'string', rule: 'repeated' },
    repoDigests: { id: 3, type: 'string', rule: 'repeated' },
    size: { id: 4, type: 'uint64' },
    pinned: { id: 8, type: 'bool' },
  },
};

const LIST_IMAGES: Method = {
  service: 'ImageService',
  name: 'ListImages',
  request: {},
  response: { images: { id: 1, type: 'Image', rule: 'repeated' } },
  messages: IMAGE,
};

const IMAGE_STATUS: Method = {
  service: 'ImageService',
  name: 'ImageStatus',
  request: { image: { id: 1, type: 'ImageSpec' }, verbose: { id: 2, type: 'bool' } },
  response: { image: { id: 1, type: 'Image' }, info: stringMap(2) },
  messages: { ...IMAGE_SPEC, ...IMAGE },
};

const STATUS: Method = {
  service: 'RuntimeService',
  name: 'Status',
  request: { verbose: { id: 1, type: 'bool' } },
  response: { info: stringMap(2) },
};

const SANDBOX_STATUS: Method = {
  service: 'RuntimeService',
  name: 'PodSandboxStatus',
  request: { id: { id: 1, type: 'string' }, verbose: { id: 2, type: 'bool' } },
  response: { info: stringMap(2) },
};

type ImageStatus = Record<'image', RuntimeImage | null>;

interface Verbose {
  info: Record<string, string | undefined>;
}

export async function listImages(channel: Channel, signal: AbortSignal): Promise<RuntimeImage[]> {
  return (await channel.call<{ images: RuntimeImage[] }>(LIST_IMAGES, {}, signal)).images;
}

/** The id of the image that a name stands for here, by the runtime's own rules for short names. */
export async function resolveImage(channel: Channel, name: string, signal: AbortSignal): Promise<string | undefined> {
  const { image } = await channel.call<ImageStatus>(IMAGE_STATUS, { image: { image: name } }, signal);
  return image?.id;
}

/** The digests of its unpacked layers, lowest first. */
export async function readLayers(channel: Channel, id: string, signal: AbortSignal): Promise<string[]> {
  const { info } = await channel.call<Verbose>(IMAGE_STATUS, { image: { image: id }, verbose: true }, signal);
  const { imageSpec } = JSON.parse(info.info ?? '{}') as { imageSpec?: { rootfs?: { diff_ids?: string[] } } };
  return imageSpec?.rootfs?.diff_ids ?? [];
}

/** What the runtime says of its own settings. Each runtime, and each version, says something else. */
export async function readRuntimeConfig(channel: Channel, signal: AbortSignal): Promise<unknown> {
  const { info } = await channel.call<Verbose>(STATUS, { verbose: true }, signal);
  return JSON.parse(info.config ?? '{}');
}

export async function readSandboxImage(channel: Channel, id: string, signal: AbortSignal): Promise<string | undefined> {
  const { info } = await channel.call<Verbose>(SANDBOX_STATUS, { id, verbose: true }, signal);
  return (JSON.parse(info.info ?? '{}') as { image?: string }).image;
}
