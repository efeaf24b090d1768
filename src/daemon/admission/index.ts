import type { AdmissionOptions } from './options.ts';

export interface Admission {
  isReady(): boolean;
  /** In Prometheus' text format. */
  metrics(): string;
  close(): Promise<void>;
}

export function startAdmission(options: AdmissionOptions): Promise<Admission> {
  options.log.debug('the webhook is off');
  return Promise.resolve({ isReady: () => true, metrics: () => '', close: () => Promise.resolve() });
}
