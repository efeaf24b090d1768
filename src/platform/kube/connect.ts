import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { isIPv6 } from 'node:net';
import { InputError } from '../../core/errors.ts';
import type { Access } from './access.ts';
import { causeOf } from './causes.ts';
import { Client } from './client.ts';
import { rotatingAuthority } from './config/authority.ts';
import { accessOfContext, impersonationOf, noSuchContext } from './config/context.ts';
import { loadKubeconfig } from './config/load.ts';
import { bearer, REREAD_MS, type Credential } from './credentials/credential.ts';
import { proxyFromEnvironment } from './http/proxy.ts';
import type { Impersonation } from './impersonation.ts';
import { DEFAULT_TIMING, type Timing } from './timing.ts';

/** Pass a command's flags whole, so that none that says whom to act as is lost. */
interface ConnectOptions extends Impersonation {
  kubeconfig?: string;
  context?: string;
  env: NodeJS.ProcessEnv;
  timing?: Partial<Timing>;
}

const FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Finds credentials where kubectl would, and makes no request. Undefined when there are none at all. */
export async function connect(options: ConnectOptions): Promise<Client | undefined> {
  const timing = { ...DEFAULT_TIMING, ...options.timing };
  const access = await findAccess(options, timing);
  return access && new Client(access, timing);
}

export async function findAccess(options: ConnectOptions, timing: Timing): Promise<Access | undefined> {
  const { kubeconfig, context, env } = options;
  const config = await loadKubeconfig(kubeconfig, env);
  const chosen = [context, config.currentContext].find(Boolean);
  if (chosen) return accessOfContext(config, chosen, env, timing, options);

  const inCluster = kubeconfig ? undefined : await inClusterAccess(env);
  if (inCluster) return { ...inCluster, impersonation: impersonationOf(options) };
  if (!kubeconfig && config.contexts.size === 0) return undefined;
  throw new InputError(noSuchContext(config, 'no current-context is set'));
}

/** Undefined outside a pod, and in one that has no service account token mounted. */
async function inClusterAccess(env: NodeJS.ProcessEnv): Promise<Access | undefined> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, POD_NAMESPACE: podNamespace = '' } = env;
  if (!host || !port || !existsSync(`${FOLDER}/token`)) return undefined;

  const url = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  if (!URL.canParse(url)) throw new InputError(`KUBERNETES_SERVICE_HOST and _PORT do not make an address: ${url}`);
  const server = new URL(url);
  const authority = rotatingAuthority(await readIfPresent('ca.crt'), () => read('ca.crt'));
  return {
    namespace: podNamespace || ((await readIfPresent('namespace'))?.trim() ?? 'default'),
    route: { server, proxy: proxyFromEnvironment(server, env), ...authority },
    issuer: readToken,
  };
}

async function readToken(): Promise<Credential> {
  const authorization = bearer(await read('token'), (problem) => new InputError(`${FOLDER}/token ${problem}`));
  return { authorization, expiresAt: Date.now() + REREAD_MS };
}

async function readIfPresent(name: string): Promise<string | undefined> {
  return existsSync(`${FOLDER}/${name}`) ? read(name) : undefined;
}

async function read(name: string): Promise<string> {
  try {
    return await readFile(`${FOLDER}/${name}`, 'utf8');
  } catch (error) {
    throw new InputError(`cannot read ${FOLDER}/${name}: ${causeOf(error)}`);
  }
}
