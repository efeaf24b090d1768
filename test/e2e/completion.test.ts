// Presses Tab in the real shells, on a terminal, and reads back the line.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { labTools } from '../lab/availability.mjs';

const CONTEXT = 'arn:aws:eks:eu-west-1:1:cluster/prod';
const LINES = [
  ['bilge recl', 'bilge reclaim'],
  ['bilge --context x expl', 'bilge --context x explain'],
  ['bilge scan --skip-r', 'bilge scan --skip-rule'],
  ['bilge scan --rule leaked-shims,cronjob-pi', 'bilge scan --rule leaked-shims,cronjob-pileup'],
  ['bilge lint --rule job-without-t', 'bilge lint --rule job-without-ttl'],
  ['bilge scan --output=sar', 'bilge scan --output=sarif'],
  ['bilge reclaim -y --allow suspend-c', 'bilge reclaim -y --allow suspend-cronjob'],
  ['bilge scan --context arn:aws:e', `bilge scan --context ${CONTEXT}`],
  ['bilge lint mani', 'bilge lint manifest.yaml'],
  ['bilge scan --config=mani', 'bilge scan --config=manifest.yaml'],
  ['bilge scan mani', 'bilge scan mani'],
  ['bilge scan --context evil', 'bilge scan --context evil'],
  ['kubectl bilge recl', 'kubectl bilge reclaim'],
  ['kubectl bilge -n shop scan -o mark', 'kubectl bilge -n shop scan -o markdown'],
] as const;

/** Each binds Ctrl-T to print the line between brackets, and clear it. */
const SHELLS = {
  bash: {
    start: 'bash --rcfile setup -i',
    setup: String.raw`source <(bilge completion bash)
      source /usr/share/bash-completion/bash_completion; source <(kubectl completion bash)
      show() { printf '\n[[%s]]\n' "$READLINE_LINE"; READLINE_LINE=; }; bind -x '"\C-t": show'; PS1='ready> '`,
  },
  zsh: {
    start: 'zsh -d -i',
    setup: String.raw`autoload -U compinit; compinit -u -D; source <(bilge completion zsh); source <(kubectl completion zsh)
      show() { printf '\n[[%s]]\n' "$BUFFER"; BUFFER=; }; zle -N show; bindkey -e; bindkey '^T' show; PS1='ready> '`,
  },
  fish: {
    start: 'fish -i -C "source setup"',
    setup: String.raw`bilge completion fish | source; kubectl completion fish | source; set fish_autosuggestion_enabled 0
      function show; printf '\n[[%s]]\n' (commandline); commandline ''; end; bind \ct show
      function fish_prompt; printf 'ready> '; end`,
  },
};

let home: string;
beforeAll(async () => {
  home = await mkdtemp(`${tmpdir()}/bilge-completion-`);
  const built = inject('bilgeFolder');
  for (const name of ['bilge', 'kubectl-bilge']) await symlink(`${built}/bilge.js`, `${home}/${name}`);
  await symlink(`${built}/kubectl-complete.js`, `${home}/kubectl_complete-bilge`);
  const contexts = [CONTEXT, 'evil$(id)'].map((name) => ({ name, context: {} }));
  await writeFile(`${home}/kubeconfig`, JSON.stringify({ contexts }));
  await writeFile(`${home}/manifest.yaml`, '');
  // Without it, fish starts to read every manual page in the background.
  await mkdir(`${home}/.local/share/fish/generated_completions`, { recursive: true });
});
afterAll(() => rm(home, { recursive: true }));

describe.each(Object.entries(SHELLS))('%s', (shell, { start, setup }) => {
  const isHere = existsSync(`/usr/bin/${shell}`) && existsSync(`${labTools}/bin/kubectl`);

  test.runIf(isHere || process.env.LAB_REQUIRED)('completes bilge, and kubectl bilge', async () => {
    await writeFile(`${home}/${shell === 'zsh' ? '.zshrc' : 'setup'}`, setup);
    const PATH = `${home}:${labTools}/bin:${process.env.PATH}`;
    const env = { HOME: home, PATH, TERM: 'xterm', LANG: 'C.UTF-8', KUBECONFIG: `${home}/kubeconfig` };
    const terminal = spawn('script', ['-qec', start, '/dev/null'], { cwd: home, env });
    let screen = '';
    terminal.stdout.setEncoding('utf8').on('data', (text: string) => (screen += text));
    const patience = { timeout: 60_000, interval: 20 };
    const completed: string[] = [];
    try {
      await expect.poll(() => screen, patience).toContain('ready> ');
      for (const [typed] of LINES) {
        screen = '';
        terminal.stdin.write(`${typed}\t\x14`);
        await expect.poll(() => screen, patience).toMatch(/\[\[.*\]\]/);
        completed.push(/\[\[(.*)\]\]/.exec(screen)![1]!.trim());
      }
    } finally {
      terminal.kill('SIGKILL');
      await once(terminal, 'exit');
    }
    expect(completed).toEqual(LINES.map(([, whole]) => whole));
  });
});
