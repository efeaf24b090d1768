import { h, type ComponentChildren } from 'preact';
import type { Report } from '../../model/report.ts';
import { plainText } from '../plain-text.ts';
import { describeFurther, wordLimits, type WordedLimit } from '../wording/limits.ts';
import { Folded } from './text.ts';

export function Limits({ report }: { report: Report }): ComponentChildren {
  const { nearest, further } = wordLimits(report);
  const gauges = (limits: WordedLimit[]): ComponentChildren =>
    h(
      'ul',
      { class: 'gauges' },
      limits.map((limit) => h(Gauge, limit)),
    );
  return [gauges(nearest), further.length > 0 && h(Folded, { summary: describeFurther(further) }, gauges(further))];
}

/** The bar is SVG because the page's policy forbids a `style` attribute. */
function Gauge({ name, usage, share, isNearlyFull, isRunningOut }: WordedLimit): ComponentChildren {
  const width = `${(Math.min(1, Math.max(0, share)) * 100).toFixed(1)}%`;
  return h(
    'li',
    { class: isNearlyFull ? 'bad' : isRunningOut ? 'caution' : 'good' },
    h('strong', null, plainText(name)),
    h('svg', { 'aria-hidden': true }, h('rect', { width, height: '100%' })),
    h('span', { class: 'quiet' }, `Used: ${plainText(usage)}`),
  );
}
