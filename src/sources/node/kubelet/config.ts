import { dirname, resolve } from 'node:path';
import { parse } from 'yaml';
import { messageOf } from '../../../model/errors.ts';
import type { Reader } from '../../../platform/host.ts';

/** The fields of KubeletConfiguration that bilge uses. */
export interface KubeletConfig {
  containerRuntimeEndpoint?: string;
  staticPodPath?: string;
  staticPodURL?: string;
  podLogsDir?: string;
}

/** The config file, then the drop-ins over it in order of name. */
export async function readKubeletConfig(read: Reader, file?: string, dropInFolder?: string): Promise<KubeletConfig> {
  const names = dropInFolder === undefined ? [] : ((await read('listFolder', dropInFolder)) ?? []);
  const dropIns = names.filter((name) => name.endsWith('.conf')).map((name) => `${String(dropInFolder)}/${name}`);
  const config: KubeletConfig = {};
  for (const path of file === undefined ? dropIns : [file, ...dropIns])
    Object.assign(config, await readOne(read, path));
  return config;
}

async function readOne(read: Reader, path: string): Promise<KubeletConfig> {
  try {
    const text = await read('readText', path);
    if (text === undefined) throw new Error('there is no such file');
    const config = (parse(text, { uniqueKeys: false, logLevel: 'error' }) ?? {}) as KubeletConfig;
    if (config.staticPodPath) config.staticPodPath = resolve(dirname(path), config.staticPodPath);
    return config;
  } catch (error) {
    const [cause] = messageOf(error).split('\n');
    throw new Error(`cannot read the kubelet's config ${path}: ${String(cause)}`, { cause: error });
  }
}
