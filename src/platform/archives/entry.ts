import type { Bytes } from '../packed.ts';

/** Of any type. Its bytes can be read only until the next is asked for. */
export interface Entry {
  path: string;
  isFile: boolean;
  bytes: Bytes;
}
