import { object, string, url } from 'zod';
import { readObject } from '../answers.ts';
import { isPrivate, proxyFromEnvironment } from '../http/proxy.ts';
import { Transport } from '../http/transport.ts';
import type { Timing } from '../timing.ts';

/** Under the names that a kubeconfig gives them. */
export type OidcTokens = Record<'id-token' | 'refresh-token', string>;

interface Setting {
  ca?: string;
  env: NodeJS.ProcessEnv;
  timing: Timing;
}

const discoverySchema = object({ token_endpoint: url() });
const grantSchema = object({ id_token: string(), refresh_token: string().optional() });

export async function refreshTokens(
  config: Record<string, string>,
  setting: Setting,
  signal: AbortSignal,
): Promise<OidcTokens> {
  const { 'idp-issuer-url': issuer, 'client-id': id, 'client-secret': secret, 'refresh-token': refreshToken } = config;
  if (!issuer || !id || !refreshToken) throw new Error('that needs idp-issuer-url, client-id and refresh-token');

  const wellKnown = new URL(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`);
  const discovery = discoverySchema.safeParse(await ask(wellKnown, undefined, setting, signal)).data;
  if (!discovery) throw new Error(`${issuer} names no token endpoint`);

  const form = { grant_type: 'refresh_token', refresh_token: refreshToken, client_id: id };
  const body = new URLSearchParams(secret ? { ...form, client_secret: secret } : form);
  const grant = grantSchema.safeParse(await ask(new URL(discovery.token_endpoint), body, setting, signal)).data;
  if (!grant) throw new Error(`${issuer} gave no ID token`);
  return { 'id-token': grant.id_token, 'refresh-token': grant.refresh_token ?? refreshToken };
}

async function ask(
  target: URL,
  form: URLSearchParams | undefined,
  { ca, env, timing }: Setting,
  signal: AbortSignal,
): Promise<unknown> {
  const route = { server: new URL(target.origin), proxy: proxyFromEnvironment(target, env), ca };
  if (!isPrivate(route)) throw new Error(`${target.origin} is not an https:// URL`);
  const transport = new Transport('the issuer', route, timing);
  const request = {
    method: form ? 'POST' : 'GET',
    path: target.pathname + target.search,
    headers: { accept: 'application/json', ...(form && { 'content-type': 'application/x-www-form-urlencoded' }) },
    body: form && Buffer.from(form.toString()),
  };
  try {
    const response = await transport.exchange(request, {}, signal);
    if (response.status !== 200)
      throw new Error(`${transport.where} answered ${String(response.status)}; log in again`);
    return await readObject(response, transport.where);
  } finally {
    transport.close();
  }
}
