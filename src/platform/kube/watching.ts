import { cutShort, notUnderstood } from './answers.ts';
import { ApiError, type ListOptions } from './api.ts';
import { oneLine } from './causes.ts';
import { ConnectionFailure } from './http/failures.ts';
import type { Response } from './http/transport.ts';
import { parseJson } from './json.ts';
import { acceptHeader } from './listing.ts';
import type { ApiObject } from './metadata.ts';
import type { Session } from './session.ts';

export interface WatchOptions extends Omit<ListOptions, 'consistent'> {
  resourceVersion: string;
  timeoutSeconds: number;
  /** Ping the server, where it can be, so that a quiet watch need not end. */
  ping?: boolean;
}

export type Change = 'ADDED' | 'MODIFIED' | 'DELETED';

export interface WatchEvent {
  type: Change | 'BOOKMARK';
  object: ApiObject;
}

export interface Watcher {
  onOpen(isPinged: boolean): void;
  onEvent(event: WatchEvent): void;
}

interface Line {
  type?: string;
  object?: { code?: number; message?: string; metadata?: { resourceVersion?: string } };
}

const TYPES = new Set<string | undefined>(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK']);

/** Far above etcd's limit for one object. */
const LONGEST_LINE = 64 * 1024 * 1024;

/** An `ERROR` event is thrown as the ApiError that it holds. */
export async function readWatch(
  session: Session,
  path: string,
  options: WatchOptions,
  watcher: Watcher,
  silenceMs: number,
): Promise<'ended' | 'silent'> {
  const headers = { accept: acceptHeader(options.metadataOnly ? 'PartialObjectMetadata' : undefined) };
  // Errors are returned. Thrown, they would make the session ask again from the same version, and replay events.
  const read = async (
    { body, isPinged = false }: Response,
    where: string,
  ): Promise<'ended' | 'silent' | { error: unknown }> => {
    const decoder = new TextDecoder();
    let heardAt = performance.now();
    let rest = '';
    try {
      watcher.onOpen(isPinged);
      for await (const chunk of body) {
        heardAt = performance.now();
        const lines = decoder.decode(chunk, { stream: true }).split('\n');
        lines[0] = rest + (lines[0] ?? '');
        rest = lines.pop() ?? '';
        for (const line of lines) if (line.trim()) watcher.onEvent(eventOf(line, where));
        if (rest.length > LONGEST_LINE) throw notUnderstood(where);
      }
      if (rest.trim()) throw cutShort(where);
      return 'ended';
    } catch (error) {
      const isSilent = error instanceof ConnectionFailure && performance.now() - heardAt > silenceMs * 0.9;
      return isSilent && !isPinged && !rest ? 'silent' : { error };
    }
  };
  const request = { method: 'GET', path: watchPath(path, options), headers, ping: options.ping };
  const end = await session.request(request, read, options);
  options.signal?.throwIfAborted();
  if (typeof end === 'object') throw end.error;
  return end;
}

function watchPath(path: string, options: WatchOptions): string {
  const { labelSelector, fieldSelector, resourceVersion, timeoutSeconds } = options;
  const query = new URLSearchParams({ watch: 'true', allowWatchBookmarks: 'true', resourceVersion });
  query.set('timeoutSeconds', String(timeoutSeconds));
  if (labelSelector) query.set('labelSelector', labelSelector);
  if (fieldSelector) query.set('fieldSelector', fieldSelector);
  return `${path}?${query.toString()}`;
}

function eventOf(text: string, where: string): WatchEvent {
  const line = (parseJson(text) ?? {}) as Line;
  const { type, object } = line;
  if (type === 'ERROR') throw new ApiError(oneLine(object?.message ?? `${where} ended the watch`), object?.code ?? 500);
  if (!TYPES.has(type) || !object?.metadata?.resourceVersion) throw notUnderstood(where);
  return line as WatchEvent;
}
