// What a module loads, at any remove. Types and import() do not count.
import { folders, forbid, options } from './rule.mjs';

export default {
  forbidden: [
    forbid(
      'judging-is-pure',
      'Rules, plans and checks see their input alone: no client and no file.',
      {
        path: '^src/(leaks/index|engine/(assess|plan|forecast/forecast)|(relieve|teardown)/plan|lint/review)\\.ts$',
      },
      { reachable: true, path: [folders('platform'), '^(node:)?(fs|os|net|tls|https?2?|child_process|timers)(/|$)'] },
    ),
    forbid(
      'cluster-commands-load-no-linux',
      'They run on any laptop. Code for a node is loaded when a node is read.',
      {
        path: '^src/(cli/(bilge|commands)|commands/(history/(command|undo)|scan|reclaim|snapshot)|(lint|commands/ui|daemon/controller)/command)\\.ts$',
      },
      { reachable: true, path: folders('platform/(linux|cri|containerd|systemd)') },
    ),
  ],
  options: { ...options, exclude: { dynamic: true } },
};
