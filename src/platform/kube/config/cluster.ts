import { X509Certificate } from 'node:crypto';
import type { Route } from '../access.ts';
import { parseProxy, proxyFromEnvironment, PROXY_FORM } from '../http/proxy.ts';
import { faultIn, readPem } from './entry.ts';
import type { Entry } from './load.ts';
import type { Cluster, User } from './schema.ts';

export async function routeOf(cluster: Entry<Cluster>, user: User | undefined, env: NodeJS.ProcessEnv): Promise<Route> {
  const { 'insecure-skip-tls-verify': insecure, 'tls-server-name': serverName, 'proxy-url': proxyUrl } = cluster.fields;
  const ca = await readPem(cluster, 'certificate-authority');
  if (ca && !isCertificate(ca)) throw faultIn(cluster, 'its certificate authority is not a valid certificate');
  if (ca && insecure)
    throw faultIn(cluster, 'both a certificate authority and insecure-skip-tls-verify are set; keep one');

  const hasTlsSettings = [ca, insecure, user?.['client-certificate'], user?.['client-certificate-data']].some(Boolean);
  const server = serverOf(cluster, hasTlsSettings ? 'https' : 'http');
  const proxy = proxyUrl ? parseProxy(proxyUrl) : proxyFromEnvironment(server, env);
  if (proxyUrl && !proxy) throw faultIn(cluster, `proxy-url is not ${PROXY_FORM}`);
  return { server, proxy, ca, insecure, serverName: serverName === '' ? undefined : serverName };
}

function serverOf(cluster: Entry<Cluster>, defaultScheme: string): URL {
  const { server } = cluster.fields;
  if (!server) throw faultIn(cluster, 'it has no server');
  const url = server.includes('://') ? server : `${defaultScheme}://${server}`;
  if (!/^https?:/i.test(url) || !URL.canParse(url)) throw faultIn(cluster, 'server is not an https:// or http:// URL');
  return new URL(url);
}

function isCertificate(pem: string): boolean {
  try {
    return Boolean(new X509Certificate(pem));
  } catch {
    return false;
  }
}
