import type { Command } from 'commander';
import { address, count, duration, text, type Address } from './flag-values.ts';

export interface AdmissionFlags {
  webhookListen?: Address;
  lintWarnings?: boolean;
  cronjobCap?: number;
  defaultActiveDeadline?: number;
  defaultConcurrencyPolicy?: string;
  defaultMemorySizeLimit?: string;
}

export function addAdmissionFlags(command: Command): Command {
  return command
    .option('--webhook-listen <address>', 'serve the admission webhook here, such as :9443', address)
    .option('--lint-warnings', 'show lint warnings to whoever applies a workload')
    .option('--cronjob-cap <count>', 'the most unfinished Jobs that one CronJob may have', count)
    .option('--default-active-deadline <duration>', 'for Jobs that set no activeDeadlineSeconds', duration)
    .option('--default-concurrency-policy <policy>', 'for CronJobs that set none: Forbid or Replace', text)
    .option('--default-memory-size-limit <quantity>', 'for memory volumes that set no sizeLimit', text);
}
