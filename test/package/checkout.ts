import { existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { run, stdoutOf, type RunOptions } from '../lab/process.ts';

const project = fileURLToPath(new URL('../..', import.meta.url));

/** A user's shell: nothing from the npm that runs these tests, and no way to reach a cluster. */
export const userEnv: NodeJS.ProcessEnv = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) =>
        !/^(npm_(?!config_)|npm_config_(local_|global_)?prefix$|KUBERNETES_|VITEST|LAB_|INIT_CWD$|NODE_ENV$)/.test(
          name,
        ),
    ),
  ),
  PATH: process.env
    .PATH!.split(path.delimiter)
    .filter((folder) => !folder.includes('node_modules'))
    .join(path.delimiter),
  KUBECONFIG: path.join(tmpdir(), 'bilge-absent', 'kubeconfig'),
  NO_COLOR: '1',
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
};

export async function succeed(argv: string[], options: RunOptions = {}): Promise<string> {
  return stdoutOf(argv.join(' '), await run(argv, { env: userEnv, ...options }));
}

export interface Checkout {
  /** A repository whose one commit is the project's work tree, uncommitted changes included. */
  repository: string;
  emptyFolder(name: string): Promise<string>;
  bareClone(name: string): Promise<string>;
  remove(): Promise<void>;
}

export async function checkOut(): Promise<Checkout> {
  const root = await mkdtemp(path.join(tmpdir(), 'bilge-package-'));
  const repository = path.join(root, 'repository');
  const listing = await succeed(['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: project,
  });
  for (const file of listing.split('\0')) {
    if (file && existsSync(path.join(project, file))) await cp(path.join(project, file), path.join(repository, file));
  }
  const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@localhost', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], ['commit', '--no-verify', '-m', 'The work tree']]) {
    await succeed([...git, ...args], { cwd: repository });
  }

  return {
    repository,
    async emptyFolder(name) {
      await mkdir(path.join(root, name));
      return path.join(root, name);
    },
    async bareClone(name) {
      await succeed(['git', 'clone', repository, name], { cwd: root });
      return path.join(root, name);
    },
    remove: () => rm(root, { recursive: true, force: true }),
  };
}
