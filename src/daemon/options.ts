import type { ActingFlags, ClusterFlags, LookingFlags } from '../commands/options.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;

export const NOTICE_FORMATS = ['slack', 'json'] as const;
export type NoticeFormat = (typeof NOTICE_FORMATS)[number];

export interface Address {
  /** Unset: every interface. */
  host?: string;
  port: number;
}

export interface DaemonFlags
  extends ClusterFlags, Pick<LookingFlags, 'rule' | 'skipRule' | 'minAge' | 'config'>, Omit<ActingFlags, 'yes'> {
  name: string;
  interval: number;
  listen: Address;
  metricsTokenFile?: string;
  anonymousMetrics?: boolean;
  reclaim?: string[];
  logLevel: (typeof LOG_LEVELS)[number];
}

export interface AgentFlags extends DaemonFlags, Pick<LookingFlags, 'nodeName' | 'kubeletRoot' | 'runtimeEndpoint'> {
  relieve?: boolean;
  target?: string[];
  maxActingNodes: number;
  actingPause: number;
  stateFolder: string;
}

export interface ControllerFlags extends DaemonFlags, AdmissionFlags {
  trimCronjobs?: boolean;
  notifyUrlFile?: string;
  notifyFormat?: NoticeFormat;
  clusterName?: string;
}

export interface AdmissionFlags {
  webhookListen?: Address;
  lintWarnings?: boolean;
  cronjobCap?: number;
  /** In milliseconds. */
  defaultActiveDeadline?: number;
  defaultConcurrencyPolicy?: string;
  defaultMemorySizeLimit?: string;
}
