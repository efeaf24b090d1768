import { sumHeld, type Held } from '../model/held.ts';
import type { Report, ReportedAction } from '../model/report.ts';
import { renderPrometheus } from '../report/prometheus.ts';
import { amountGauges } from '../report/prometheus/amounts.ts';
import { expose, type Gauge, type Sample } from '../report/prometheus/exposition.ts';
import { isOfOnePod } from './report-object.ts';

/** A daemon's metrics: those of its latest report, and counts since it started. */
export class Metrics {
  /** Unset: nothing is known, and the report's metrics are left out. */
  report?: Report;
  /** For the controller. */
  isLeader?: boolean;
  readonly #command: string;
  readonly #actions = new Map<string, { labels: Sample['labels']; value: number }>();
  #freed: Held = {};
  #readings = 0;
  #readingSeconds?: number;
  #publishFailures = 0;

  constructor(command: 'agent' | 'controller') {
    this.#command = command;
  }

  countReading(milliseconds: number): void {
    this.#readings++;
    this.#readingSeconds = Math.round(milliseconds) / 1000;
  }

  countActions(actions: ReportedAction[]): void {
    for (const { action, outcome } of actions) {
      const key = `${action} ${outcome}`;
      this.#actions.set(key, { labels: { action, outcome }, value: (this.#actions.get(key)?.value ?? 0) + 1 });
    }
    this.#freed = sumHeld([this.#freed, ...actions.map(({ freed }) => freed)]);
  }

  countPublishFailure(): void {
    this.#publishFailures++;
  }

  text(): string {
    const { report, isLeader } = this;
    const counter = (name: string, help: string, samples: Sample[]): Gauge => ({
      name,
      help,
      samples,
      type: 'counter',
    });
    const own: Gauge[] = [
      counter('bilge_readings_total', 'Readings that were taken.', [{ value: this.#readings }]),
      {
        name: 'bilge_reading_duration_seconds',
        help: 'How long the latest reading took.',
        samples: [{ value: this.#readingSeconds }],
      },
      counter('bilge_publish_failures_total', 'Reports that could not be written.', [{ value: this.#publishFailures }]),
      counter('bilge_steps_total', 'Steps of remedies, by how they ended.', [...this.#actions.values()]),
      ...amountGauges('bilge_reclaimed', 'What was measured as freed', [{ held: this.#freed }]).map(
        ({ name, help, samples }) => counter(`${name}_total`, help, samples),
      ),
      {
        name: 'bilge_leader',
        help: 'Whether this controller holds the Lease.',
        samples: [{ value: isLeader === undefined ? undefined : Number(isLeader) }],
      },
    ];
    const limits = report?.limits.filter((limit) => !isOfOnePod(limit)) ?? [];
    const latest = report ? renderPrometheus({ ...report, limits, actions: [], freed: undefined }) : '';
    return latest + expose(own, { command: this.#command });
  }
}
