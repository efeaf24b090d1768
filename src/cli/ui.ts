import { once } from 'node:events';
import { readNodeReport } from '../fleet/node-report.ts';
import { pagesOf } from '../ui/pages.ts';
import { serveDashboard } from '../ui/server.ts';
import { choose, wishesOf } from './choices.ts';
import type { LookingFlags } from './flags.ts';
import { surveying } from './survey.ts';
import type { UiFlags } from './ui-flags.ts';

export async function ui(given: UiFlags): Promise<void> {
  const flags: LookingFlags = { ...given, scope: 'cluster', output: 'html' };
  const choices = await choose(flags);
  await surveying(flags, choices, async (survey, { api, stop, progress }) => {
    const { context, server } = api();
    const dashboard = await serveDashboard(
      given.port,
      pagesOf({
        cluster: context ?? server,
        readFleet: () => survey({ trustsController: true }),
        readNode: (node) => readNodeReport(api(), node, stop, wishesOf(flags, choices, context)),
      }),
    );
    process.stdout.write(`${dashboard.url}\n`);
    progress('Serving the dashboard; Ctrl-C stops it');
    if (!stop.aborted) await once(stop, 'abort');
    dashboard.close();
  });
}
