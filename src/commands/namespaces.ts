// Checks the namespaces that a command is given. One that does not exist lists as empty, which would read as an all-clear.
import pMap from 'p-map';
import { InputError, messageOf } from '../core/errors.ts';
import { joinNamespaces, namespacesIn } from '../core/namespaces.ts';
import { listed } from '../core/prose.ts';
import { ApiError, type KubeApi } from '../platform/kube/api.ts';
import { connect } from '../platform/kube/connect.ts';
import type { ApiObject } from '../platform/kube/metadata.ts';
import { resourcePath } from '../platform/kube/paths.ts';
import type { LookingFlags } from './options.ts';
import { noCredentials } from './scopes.ts';
import { parseSelector } from './selection.ts';

/** Any failure but the server's word that one is not there shows in the sources. */
export async function requireNamespaces(api: KubeApi, choice: string | undefined, signal?: AbortSignal): Promise<void> {
  const ifAbsent = async (name: string): Promise<string[]> => {
    const found = await api.get(resourcePath('v1', 'namespaces', undefined, name), { signal }).catch(() => 'unknown');
    return found === undefined ? [name] : [];
  };
  const absent = (await pMap(namespacesIn(choice), ifAbsent, { concurrency: 8 })).flat();
  if (absent.length > 0) throw new InputError(`there is no namespace ${listed(absent, 8)} at ${api.server}`);
}

/** What `-n` would have to name, to mean the same as `--namespace-selector` does now. */
export async function selectNamespaces(labelSelector: string, flags: Omit<LookingFlags, 'output'>): Promise<string> {
  parseSelector(labelSelector);
  const api = await connect({ ...flags, env: process.env });
  if (!api) throw noCredentials();
  const signal = flags.timeout ? AbortSignal.timeout(Math.min(Math.ceil(flags.timeout), 2 ** 31 - 1)) : undefined;
  const options = { labelSelector, consistent: true, metadataOnly: true, signal };
  const names = await api
    .list(resourcePath('v1', 'namespaces'), options, ({ metadata }: ApiObject) => metadata.name)
    .catch((error: unknown) => {
      const advice = error instanceof ApiError && error.status === 403 ? '; name them with -n instead' : '';
      throw new InputError(`--namespace-selector could not list the namespaces: ${messageOf(error)}${advice}`);
    })
    .finally(() => api.close());
  if (names.length === 0) throw new InputError(`no namespace at ${api.server} has the labels ${labelSelector}`);
  return joinNamespaces(names);
}
