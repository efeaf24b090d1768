import { readFile, writeFile } from 'node:fs/promises';
import { isMap, isSeq, parseDocument } from 'yaml';
import { untilAborted } from '../abort.ts';
import { causeOf } from '../causes.ts';
import { faultIn } from '../config/entry.ts';
import type { Entry } from '../config/load.ts';
import { REREAD_MS, type Issuer } from './credential.ts';

interface AuthProvider {
  name: string;
  config: Record<string, string>;
}

/** `oidc` is the one `auth-provider` that kubectl still has. */
export function authProviderIssuer(user: Entry<unknown>, provider: AuthProvider, timeoutMs: number): Issuer {
  if (provider.name !== 'oidc') {
    const advice = 'use an exec plugin, such as gke-gcloud-auth-plugin or kubelogin';
    throw faultIn(user, `auth-provider "${provider.name}" has been removed from Kubernetes clients; ${advice}`);
  }
  const fault = (problem: string): Error => new Error(`OIDC login of user "${user.name}" ${problem}`);

  return async (signal) => {
    const before = provider.config['id-token'];
    const deadline = AbortSignal.timeout(timeoutMs);
    const authorization = await untilAborted(authorize(provider), AbortSignal.any([signal, deadline])).catch(
      (error: unknown) => {
        throw fault(`cannot be refreshed: ${deadline.aborted ? 'the issuer did not answer' : causeOf(error)}`);
      },
    );
    if (typeof authorization !== 'string') throw fault('has expired, and has no refresh token; log in again');
    if (provider.config['id-token'] !== before) {
      await saveTokens(user, provider).catch((error: unknown) => {
        throw fault(`was refreshed, but cannot be saved in ${user.file}: ${causeOf(error)}`);
      });
    }
    return { authorization, expiresAt: Date.now() + REREAD_MS };
  };
}

/** The library puts refreshed tokens into `provider.config`. */
async function authorize(provider: AuthProvider): Promise<unknown> {
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'unused', server: 'https://localhost', skipTLSVerify: false },
    { name: 'user', authProvider: provider },
  );
  const headers: Record<string, string> = {};
  await config.applyToHTTPSOptions({ headers });
  return headers.Authorization;
}

/** Many issuers take each refresh token only once, so dropping the new one would log the user out of kubectl too. */
async function saveTokens(user: Entry<unknown>, { config }: AuthProvider): Promise<void> {
  const document = parseDocument(await readFile(user.file, 'utf8'), { uniqueKeys: false });
  const users = document.get('users');
  const entry = isSeq(users) && users.items.find((item) => isMap(item) && item.get('name') === user.name);
  if (!isMap(entry)) throw new Error('the user is no longer there');
  for (const field of ['id-token', 'refresh-token']) {
    if (config[field]) entry.setIn(['user', 'auth-provider', 'config', field], config[field]);
  }
  await writeFile(user.file, document.toString({ lineWidth: 0 }));
}
