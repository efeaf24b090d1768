import { STATUS_CODES } from 'node:http';
import { array, literal, object, string } from 'zod';
import { ApiError, CONVERSION_FAILED, DENIED, ProxyError, WEBHOOK_FAILED } from './api.ts';
import { oneLine } from './causes.ts';
import type { Credential } from './credentials/credential.ts';
import { ConnectionFailure } from './http/failures.ts';
import type { Response } from './http/transport.ts';
import { parseJson } from './json.ts';

const MOST_OBJECT_BYTES = 64 * 1024 * 1024;
const MOST_ERROR_BYTES = 1024 * 1024;

/** The API server's own wording, which is all that marks these: they come with any status, and with no cause. */
const DENIAL =
  /admission webhook "[^"]*" denied the request|ValidatingAdmissionPolicy '.*' denied request|more than one PodDisruptionBudget/;
const UNREACHED_WEBHOOK = /^Internal error occurred: failed calling webhook /;
const UNCONVERTED = /conversion webhook for .* (failed|returned)/;

const statusSchema = object({
  kind: literal('Status'),
  message: string().optional(),
  details: object({
    name: string().optional(),
    causes: array(object({ reason: string().optional() })).optional(),
  }).optional(),
});

/** An answer other than success. */
export interface Rejection {
  status: number;
  /** Whether it came as a Kubernetes Status, which no proxy, load balancer or flow control writes. */
  isStatus: boolean;
  retryAfterMs?: number;
  error: Error;
}

/** The API server's word that one named object does not exist. */
export class NotFound extends ApiError {}

/** A 5xx from something in front of the API server. */
class GatewayError extends Error {}

export async function readObject(response: Response, where: string): Promise<unknown> {
  const text = await readText(response, MOST_OBJECT_BYTES);
  const body = parseJson(text);
  if (typeof body === 'object' && body !== null) return body;
  throw /^\s*(\{|$)/.test(text) ? cutShort(where) : notUnderstood(where);
}

/** A last line with no newline may have been cut short, and is dropped. */
export async function readLines({ body }: Response, isWanted: (line: string) => boolean): Promise<string[]> {
  const decoder = new TextDecoder();
  const wanted: string[] = [];
  let rest = '';
  for await (const chunk of body) {
    const lines = (rest + decoder.decode(chunk, { stream: true })).split('\n');
    rest = lines.pop() ?? '';
    wanted.push(...lines.filter(isWanted));
  }
  return wanted;
}

export function cutShort(where: string): Error {
  return new ConnectionFailure(`the answer from ${where} was cut short`, { sent: true, transient: true });
}

export function notUnderstood(where: string): Error {
  return new Error(`the answer from ${where} is not the JSON that was asked for; check the URL and any proxy`);
}

export async function readRejection(response: Response, where: string, credential: Credential): Promise<Rejection> {
  const { status, headers } = response;
  const text = await readText(response, MOST_ERROR_BYTES);
  const body = statusSchema.safeParse(parseJson(text)).data;
  const rejection = { status, isStatus: body !== undefined, retryAfterMs: delayIn(headers['retry-after']) };
  const answered = `${where} answered ${status} ${STATUS_CODES[status] ?? ''}`.trimEnd();
  const quote = (words: string): string => oneLine(withoutSecret(words, credential));

  const said = quote(body?.message ?? '');
  const causes = body?.details?.causes?.flatMap(({ reason }) => reason ?? []) ?? [];
  if (DENIAL.test(said)) return { ...rejection, error: new ApiError(said, status, [...causes, DENIED]) };
  if (status === 401) {
    const problem = (credential.authorization ?? credential.cert) ? 'they are wrong or have expired' : 'none were sent';
    return { ...rejection, error: new ApiError(`${answered}; check the credentials: ${problem}`, status) };
  }
  if (!body) {
    const message = [answered, /^\s*</.test(text) ? '' : quote(text)].filter(Boolean).join(': ');
    // Callers take an ApiError's 404 or 409 as a fact about an object, so a proxy's must not be one.
    if (status === 429) return { ...rejection, error: new ApiError(message, status) };
    return { ...rejection, error: status >= 500 ? new GatewayError(message) : new ProxyError(message, status) };
  }

  const message = status >= 500 && said ? `${answered}: ${said}` : said || answered;
  if (UNREACHED_WEBHOOK.test(said)) causes.push(WEBHOOK_FAILED);
  if (UNCONVERTED.test(said)) causes.push(CONVERSION_FAILED);
  const isUnserved = !body.details?.name && said.startsWith('the server could not find the requested resource');
  return { ...rejection, error: new (status === 404 && !isUnserved ? NotFound : ApiError)(message, status, causes) };
}

/** A write's error. etcd can commit a change after the API server, or a gateway, has given up waiting for it. */
export function withDoubt(error: unknown): unknown {
  const doubt = ({ message }: Error): string => `${message}; the change may or may not have been made`;
  if (error instanceof ApiError && !error.isDefinite) return new ApiError(doubt(error), error.status, error.causes);
  const isUnanswered = error instanceof GatewayError || (error instanceof ConnectionFailure && error.sent);
  return isUnanswered ? new Error(doubt(error)) : error;
}

async function readText({ body }: Response, mostBytes: number): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > mostBytes) break;
  }
  return Buffer.concat(chunks).toString();
}

/** Some gateways echo the request's headers. A token of a few letters is no secret, and would match inside words. */
function withoutSecret(text: string, { authorization = '' }: Credential): string {
  const secret = authorization.replace(/^\w+ /, '');
  return secret.length < 8 ? text : text.replaceAll(secret, '[redacted]');
}

function delayIn(retryAfter = ''): number | undefined {
  const delay = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
  return Number.isNaN(delay) ? undefined : Math.max(delay, 0);
}
