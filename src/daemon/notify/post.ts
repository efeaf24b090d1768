// The address is a credential. Nothing here repeats it, or the words of an error or an answer, which may.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { request as overHttp, type IncomingMessage } from 'node:http';
import { request as overHttps } from 'node:https';
import { codeOf, InputError } from '../../core/errors.ts';
import { toJson } from '../../core/json.ts';
import { withDeadline } from '../../platform/abort.ts';

export interface Undelivered {
  problem: string;
  /** How long the server asked to be left alone. */
  retryAfterMs?: number;
}

const DEADLINE_MS = 10_000;

export async function readAddress(file: string): Promise<URL> {
  // Someone may have put the address itself in place of the file's name.
  const text = await readFile(file, 'utf8').catch((error: unknown) => {
    throw new InputError(`the file of --notify-url-file cannot be read (${codeOf(error) ?? 'no code'})`);
  });
  const url = URL.canParse(text.trim()) ? new URL(text.trim()) : undefined;
  if (url?.protocol === 'https:' || url?.protocol === 'http:') return url;
  throw new InputError('the file of --notify-url-file does not hold an http:// or https:// address');
}

/** Undefined once it is delivered. The file is read each time, so a new Secret needs no restart. It follows no redirect. */
export async function post(file: string, message: object, signal: AbortSignal): Promise<Undelivered | undefined> {
  try {
    const url = await readAddress(file);
    const { statusCode = 0, headers } = await withDeadline(DEADLINE_MS, signal, (limit) => send(url, message, limit));
    if (statusCode >= 200 && statusCode < 300) return undefined;
    return {
      problem: `the webhook answered ${statusCode}`,
      retryAfterMs: Number(headers['retry-after']) * 1000 || undefined,
    };
  } catch (error) {
    if (error instanceof InputError) return { problem: error.message };
    const code = codeOf(error) ?? 'no code';
    return {
      problem: code === 'ABORT_ERR' ? 'the webhook did not answer in time' : `the webhook was not reached (${code})`,
    };
  }
}

async function send(url: URL, message: object, signal: AbortSignal): Promise<IncomingMessage> {
  const headers = { 'content-type': 'application/json', 'user-agent': 'bilge' };
  const request = (url.protocol === 'https:' ? overHttps : overHttp)(url, {
    method: 'POST',
    headers,
    signal,
    agent: false,
  });
  request.on('error', () => undefined);
  const [response] = (await once(request.end(toJson(message)), 'response')) as [IncomingMessage];
  return response.on('error', () => undefined).destroy();
}
