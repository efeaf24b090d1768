import { once } from 'node:events';
import { choose, wishesOf } from '../choices.ts';
import { isUnavailable, readNodeReport } from '../fleet/read.ts';
import { identityFlags, withIdentity } from '../identity.ts';
import type { LookingFlags, UiFlags } from '../options.ts';
import { withChoices } from '../publish.ts';
import { surveying } from '../survey.ts';
import { pagesOf } from './pages.ts';
import { serveDashboard } from './server.ts';

/** Shorter than the pause between readings, so that each one finds out for itself whether an outage is over. */
const HOLD_MS = 5000;

export async function ui(given: UiFlags): Promise<void> {
  const flags: LookingFlags = { ...given, scope: 'cluster', output: 'html' };
  const choices = await choose(flags);
  const timed = { ...flags, timing: { holdMs: HOLD_MS } };
  await surveying(timed, choices, async (survey, inspection) => {
    const { api, stop, progress } = inspection;
    const { context, server } = api();
    const serving = (): void => progress('Serving the dashboard; Ctrl-C stops it');
    const wishes = wishesOf(flags, choices, context);
    const dashboard = await serveDashboard(
      given.port,
      pagesOf({
        cluster: context ?? server,
        flags: [...wishes.aim.kubectl, ...identityFlags(flags)],
        async readFleet() {
          const report = withChoices(
            await survey({ trustsController: true }).finally(serving),
            flags,
            choices.settings,
          );
          return withIdentity({ ...report, coverage: { ...report.coverage, selector: flags.selector } }, flags);
        },
        async readNode(node) {
          const report = await readNodeReport(api(), node, stop, wishes);
          return report && withIdentity(report, flags);
        },
        async readHistory(node) {
          const { readHistory } = await import('../history/report.ts');
          return withIdentity(await readHistory({ ...flags, node }, choices.settings, inspection), flags);
        },
        async probe() {
          await api()
            .get('/version', { signal: stop })
            .catch((error: unknown) => {
              if (!isUnavailable(error)) throw error;
            });
        },
      }),
    );
    process.stdout.write(`${dashboard.url}\n`);
    serving();
    if (!stop.aborted) await once(stop, 'abort');
    dashboard.close();
  });
}
