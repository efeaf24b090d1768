// CRI has no pages, and containerd sends no reply over 16 MiB. A list that is refused is put together from parts.
import pMap from 'p-map';
import { messageOf } from '../../core/errors.ts';
import type { RuntimeContainer, Sandbox } from '../../core/node/runtime.ts';
import { ReplyTooLarge, type Channel } from './channel.ts';
import { readContainers, readRecordIds, readSandboxes, type Page, type RecordFilter } from './read-records.ts';

/**
 * In the order in which a record passes through them, so that one which changes state meanwhile is met again and
 * not missed. A sandbox that is starting may be listed as not ready, so the ready ones are asked for twice.
 */
const SANDBOX_STATES = [0, 1, 0];
const CONTAINER_STATES = [0, 1, 3, 2];

/** The runtime walks all its records for each call, and the kubelet needs it too. */
const PARALLEL_CALLS = 4;

interface Listing<Item> {
  read: (filter: RecordFilter) => Promise<Page<Item>>;
  states: number[];
  /** Ways to divide one state's records, the cheapest first. */
  divisions: (() => Promise<RecordFilter[]>)[];
}

export function listSandboxes(channel: Channel, filter: RecordFilter, signal?: AbortSignal): Promise<Sandbox[]> {
  return listWhole(filter, {
    read: (part) => readSandboxes(channel, part, signal),
    states: SANDBOX_STATES,
    divisions: [async () => (await readRecordIds(channel, 'sandbox', filter, signal)).map((id) => ({ id }))],
  });
}

export function listContainers(
  channel: Channel,
  filter: RecordFilter,
  signal?: AbortSignal,
): Promise<RuntimeContainer[]> {
  const bySandbox = async (): Promise<RecordFilter[]> =>
    (await listSandboxes(channel, { podUid: filter.podUid }, signal)).map(({ id }) => ({ sandboxId: id }));
  const byId = async (): Promise<RecordFilter[]> =>
    (await readRecordIds(channel, 'container', filter, signal)).map((id) => ({ id }));
  return listWhole(filter, {
    read: (part) => readContainers(channel, part, signal),
    states: CONTAINER_STATES,
    divisions: filter.sandboxId === undefined ? [bySandbox, byId] : [byId],
  });
}

const replyBytes = new WeakMap<object, number>();

/** The size of the one reply that held, or would have held, a list from here. A refusal gives the size too. */
export function replyBytesOf(list: readonly (Sandbox | RuntimeContainer)[]): number {
  const bytes = replyBytes.get(list);
  if (bytes === undefined) throw new Error('the list is not one that the runtime gave');
  return bytes;
}

async function listWhole<Item extends { id: string }>(filter: RecordFilter, listing: Listing<Item>): Promise<Item[]> {
  const whole = await orRefusal(listing.read(filter));
  const items = whole instanceof ReplyTooLarge ? await listByState(filter, listing) : whole.items;
  replyBytes.set(items, whole.bytes);
  return items;
}

async function listByState<Item extends { id: string }>(filter: RecordFilter, listing: Listing<Item>): Promise<Item[]> {
  const latest = new Map<string, Item>();
  for (const state of listing.states)
    for (const item of await listState({ ...filter, state }, listing)) latest.set(item.id, item);
  return [...latest.values()];
}

/**
 * A division can miss records, such as a container whose sandbox has gone. But a reply is only its items end to end,
 * so the parts must add up to the size that was refused, either before they were read or after.
 */
async function listState<Item>(filter: RecordFilter, { read, divisions }: Listing<Item>): Promise<Item[]> {
  const before = await orRefusal(read(filter));
  if (!(before instanceof ReplyTooLarge)) return before.items;

  const causes: string[] = [];
  for (const divide of divisions) {
    try {
      const pages = await pMap(await divide(), (part) => read({ ...filter, ...part }), { concurrency: PARALLEL_CALLS });
      const after = await orRefusal(read(filter));
      if (!(after instanceof ReplyTooLarge)) return after.items;
      const bytes = pages.reduce((sum, page) => sum + page.bytes, 0);
      if (bytes >= Math.min(before.bytes, after.bytes)) return pages.flatMap(({ items }) => items);
      causes.push(`the parts came to only ${bytes} bytes`);
    } catch (error) {
      causes.push(messageOf(error));
    }
  }
  throw new Error(`${before.message}; nor could it be read in parts: ${causes.join('; ')}`);
}

function orRefusal<Item>(page: Promise<Page<Item>>): Promise<Page<Item> | ReplyTooLarge> {
  return page.catch((error: unknown) => {
    if (error instanceof ReplyTooLarge) return error;
    throw error;
  });
}
