import { bearer, keyPairFault, REREAD_MS, type Credential, type Issuer } from '../credentials/credential.ts';
import { execPluginIssuer, type PluginSetting } from '../credentials/exec-plugin.ts';
import { oidcIssuer } from '../credentials/oidc.ts';
import { faultIn, readNamedFile, readPem } from './entry.ts';
import type { Entry } from './load.ts';
import type { User } from './schema.ts';

/** Reads the user's files once now, so that a fault in them shows before any request. */
export async function issuerOf(user: Entry<User>, setting: PluginSetting): Promise<Issuer> {
  const { exec, 'auth-provider': provider } = user.fields;
  if (exec && provider) throw faultIn(user, 'both exec and auth-provider are set; keep one');
  const stored = await storedCredential(user);

  // As in kubectl, a plugin is not run for a user that has a credential already.
  if (exec && !stored.authorization && !stored.cert) return execPluginIssuer(user, exec, setting);
  if (provider && !stored.authorization) {
    if (provider.name !== 'oidc') {
      const advice = 'use an exec plugin, such as gke-gcloud-auth-plugin or kubelogin';
      throw faultIn(user, `auth-provider "${provider.name}" has been removed from Kubernetes clients; ${advice}`);
    }
    const issue = await oidcIssuer(user, provider.config, setting);
    return async (signal) => ({ ...(await storedCredential(user)), ...(await issue(signal)) });
  }
  return () => storedCredential(user);
}

async function storedCredential(user: Entry<User>): Promise<Credential> {
  const cert = await readPem(user, 'client-certificate');
  const key = cert && (await readPem(user, 'client-key'));
  const fault = cert && keyPairFault(cert, key);
  if (fault) throw faultIn(user, fault);
  return { cert, key, authorization: await authorizationOf(user), expiresAt: Date.now() + REREAD_MS };
}

async function authorizationOf(user: Entry<User>): Promise<string | undefined> {
  const { token, tokenFile, username = '', password = '' } = user.fields;
  if (username || password) {
    if (token || tokenFile) throw faultIn(user, 'both a token and a username or password are set; keep one');
    return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
  }
  if (!tokenFile) return token ? bearer(token, (problem) => faultIn(user, `its token ${problem}`)) : undefined;

  const latest = await readNamedFile(user, 'tokenFile', tokenFile).catch((error: unknown) => {
    if (token) return token;
    throw error;
  });
  return bearer(latest, (problem) => faultIn(user, `the token in ${tokenFile} ${problem}`));
}

export function impersonationOf(user: Entry<User>): Record<string, string[]> {
  const { as, 'as-uid': uid, 'as-groups': groups = [], 'as-user-extra': extra = {} } = user.fields;
  const wanted: [string, string[]][] = [
    ['Impersonate-User', as ? [as] : []],
    ['Impersonate-Uid', uid ? [uid] : []],
    ['Impersonate-Group', groups],
    ...Object.entries(extra).map(([key, values]): [string, string[]] => [
      `Impersonate-Extra-${encodeURIComponent(key)}`,
      values,
    ]),
  ];
  const headers = wanted.filter(([, values]) => values.length > 0);
  if (headers.length > 0 && !as) throw faultIn(user, 'as-uid, as-groups and as-user-extra need a user name in "as"');
  // Node writes a header's characters as single bytes, and the server reads UTF-8.
  return Object.fromEntries(
    headers.map(([name, values]) => [name, values.map((value) => Buffer.from(value).toString('latin1'))]),
  );
}
