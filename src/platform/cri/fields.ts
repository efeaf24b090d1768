import type { IMapField } from 'protobufjs';

export const POD_UID_LABEL = 'io.kubernetes.pod.uid';

export interface PodFilter {
  podUid?: string;
}

export function stringMap(id: number): IMapField {
  return { id, keyType: 'string', type: 'string' };
}

export function listRequest({ podUid }: PodFilter): object {
  return podUid === undefined ? {} : { filter: { labelSelector: { [POD_UID_LABEL]: podUid } } };
}

/** CRI's times are nanoseconds, beyond a number's safe range. */
export function millisecondsOf(nanoseconds: string): number {
  return Number(BigInt(nanoseconds) / 1_000_000n);
}
