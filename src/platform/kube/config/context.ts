import { InputError } from '../../../core/errors.ts';
import { listed } from '../../../core/prose.ts';
import type { Access, Route } from '../access.ts';
import { bearer, keyPairFault, REREAD_MS, type Credential, type Issuer } from '../credentials/credential.ts';
import { execPluginIssuer, type PluginSetting } from '../credentials/exec-plugin.ts';
import { oidcIssuer } from '../credentials/oidc.ts';
import { isPrivate, parseProxy, PROXY_FORM, proxyFromEnvironment } from '../http/proxy.ts';
import { impersonationHeaders, type Impersonation } from '../impersonation.ts';
import type { Timing } from '../timing.ts';
import { isCertificate, rotatingAuthority } from './authority.ts';
import { faultIn, readNamedFile, readPem, type Entry, type Kubeconfig } from './load.ts';
import type { Cluster, User } from './schema.ts';

export async function accessOfContext(
  config: Kubeconfig,
  name: string,
  env: NodeJS.ProcessEnv,
  timing: Timing,
  impersonation: Impersonation = {},
): Promise<Access> {
  const context = config.contexts.get(name);
  if (!context) throw new InputError(noSuchContext(config, `there is no context "${name}"`));
  const { cluster: clusterName = '', user: userName = '', namespace = '' } = context.fields;
  const cluster = config.clusters.get(clusterName);
  if (!cluster) throw faultIn(context, `its cluster "${clusterName}" is not defined`);
  const user = config.users.get(userName);
  if (userName && !user) throw faultIn(context, `its user "${userName}" is not defined`);

  const route = await routeOf(cluster, user?.fields, env);
  const setting = { cluster: cluster.fields, route, env, timing };
  return {
    context: name,
    namespace: namespace || 'default',
    route,
    issuer: user && isPrivate(route) ? await issuerOf(user, setting) : () => Promise.resolve({}),
    impersonation: impersonationOf(impersonation, user),
  };
}

export function noSuchContext({ files, contexts }: Kubeconfig, problem: string): string {
  if (files.length === 0) return `${problem}: no kubeconfig was found; pass --kubeconfig or set KUBECONFIG`;
  const advice = contexts.size > 0 ? `--context takes ${listed([...contexts.keys()], 8)}` : 'no contexts are defined';
  return `${problem} in ${listed(files)}; ${advice}`;
}

async function routeOf(cluster: Entry<Cluster>, user: User | undefined, env: NodeJS.ProcessEnv): Promise<Route> {
  const { 'insecure-skip-tls-verify': insecure, 'tls-server-name': serverName, 'proxy-url': proxyUrl } = cluster.fields;
  const ca = await readPem(cluster, 'certificate-authority');
  if (ca && !isCertificate(ca)) throw faultIn(cluster, 'its certificate authority is not a valid certificate');
  if (ca && insecure)
    throw faultIn(cluster, 'both a certificate authority and insecure-skip-tls-verify are set; keep one');

  const hasTlsSettings = [ca, insecure, user?.['client-certificate'], user?.['client-certificate-data']].some(Boolean);
  const server = serverOf(cluster, hasTlsSettings ? 'https' : 'http');
  const proxy = proxyUrl ? parseProxy(proxyUrl) : proxyFromEnvironment(server, env);
  if (proxyUrl && !proxy) throw faultIn(cluster, `proxy-url is not ${PROXY_FORM}`);
  const authority = rotatingAuthority(ca, () => readPem(cluster, 'certificate-authority'));
  return { server, proxy, ...authority, insecure, serverName: serverName === '' ? undefined : serverName };
}

function serverOf(cluster: Entry<Cluster>, defaultScheme: string): URL {
  const { server } = cluster.fields;
  if (!server) throw faultIn(cluster, 'it has no server');
  const url = server.includes('://') ? server : `${defaultScheme}://${server}`;
  if (!/^https?:/i.test(url) || !URL.canParse(url)) throw faultIn(cluster, 'server is not an https:// or http:// URL');
  return new URL(url);
}

/** Reads the user's files once now, so that a fault in them shows before any request. */
async function issuerOf(user: Entry<User>, setting: PluginSetting): Promise<Issuer> {
  const { exec, 'auth-provider': provider } = user.fields;
  if (exec && provider) throw faultIn(user, 'both exec and auth-provider are set; keep one');
  let stored = await storedCredential(user);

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
  return async () => (stored = await storedCredential(user, stored));
}

async function storedCredential(user: Entry<User>, previous?: Credential): Promise<Credential> {
  const cert = await readPem(user, 'client-certificate');
  const key = cert && (await readPem(user, 'client-key'));
  const fault = cert && keyPairFault(cert, key);
  if (fault) throw faultIn(user, fault);
  const authorization = await authorizationOf(user, previous?.authorization);
  return { cert, key, authorization, expiresAt: Date.now() + REREAD_MS };
}

async function authorizationOf(user: Entry<User>, previous?: string): Promise<string | undefined> {
  const { token, tokenFile, username = '', password = '' } = user.fields;
  if (username || password) {
    if (token || tokenFile) throw faultIn(user, 'both a token and a username or password are set; keep one');
    return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
  }
  const inline = (): string | undefined =>
    token ? bearer(token, (problem) => faultIn(user, `its token ${problem}`)) : undefined;
  if (!tokenFile) return inline();

  // Whatever renews the file may have just emptied or removed it.
  const hasFallback = Boolean(previous ?? token);
  const latest = await readNamedFile(user, 'tokenFile', tokenFile).catch((error: unknown) => {
    if (hasFallback) return '';
    throw error;
  });
  if (hasFallback && latest.trim() === '') return previous ?? inline();
  return bearer(latest, (problem) => faultIn(user, `the token in ${tokenFile} ${problem}`));
}

/** As in kubectl, each flag stands in for its own field of the kubeconfig's user. */
export function impersonationOf(flags: Impersonation, user?: Entry<User>): Record<string, string[]> {
  const { as, 'as-uid': uid, 'as-groups': groups, 'as-user-extra': extra } = user?.fields ?? {};
  const asGroup = flags.asGroup?.length ? flags.asGroup : groups;
  const headers = impersonationHeaders({ as: flags.as ?? as, asUid: flags.asUid ?? uid, asGroup }, extra);
  if (headers) return headers;
  if (user && !impersonationHeaders({ asUid: uid, asGroup: groups }, extra))
    throw faultIn(user, 'as-uid, as-groups and as-user-extra need a user name in "as"');
  throw new InputError('--as-group and --as-uid need a user name in --as');
}
