import type { IMapField } from 'protobufjs';

export const POD_UID_LABEL = 'io.kubernetes.pod.uid';

export interface PodFilter {
  podUid?: string;
}

export interface RecordFilter extends PodFilter {
  id?: string;
  /** As CRI numbers it. */
  state?: number;
  /** For containers alone. */
  sandboxId?: string;
}

/** One answer to a list call. */
export interface Page<Item> {
  items: Item[];
  bytes: number;
}

export const STATE_VALUE = { StateValue: { fields: { state: { id: 1, type: 'int32' } } } };

export function stringMap(id: number): IMapField {
  return { id, keyType: 'string', type: 'string' };
}

export function listRequest({ podUid, id, state, sandboxId }: RecordFilter): object {
  return {
    filter: {
      id,
      sandboxId,
      state: state === undefined ? undefined : { state },
      labelSelector: podUid === undefined ? undefined : { [POD_UID_LABEL]: podUid },
    },
  };
}

/** CRI's times are nanoseconds, beyond a number's safe range. */
export function millisecondsOf(nanoseconds: string): number {
  return Number(BigInt(nanoseconds) / 1_000_000n);
}
