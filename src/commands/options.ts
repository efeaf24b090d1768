import type { Accounted } from '../core/account.ts';
import type { Severity } from '../core/finding.ts';
import type { Impersonation } from '../platform/kube/impersonation.ts';
import type { Format } from '../report/formats.ts';
import type { Caller } from './remote/serve.ts';

export interface ClusterFlags extends Impersonation {
  kubeconfig?: string;
  context?: string;
}

export interface LookingFlags extends ClusterFlags {
  /** One or several: see core/namespaces.ts. By the time that a command runs, it has those of `namespaceSelector`. */
  namespace?: string;
  namespaceSelector?: string;
  selector?: string;
  scope?: 'cluster' | 'node' | 'all';
  rule?: string[];
  skipRule?: string[];
  finding?: string[];
  minAge?: number;
  timeout?: number;
  failOn?: Severity;
  nodeName?: string;
  kubeletRoot?: string;
  runtimeEndpoint?: string;
  config?: string;
  output: Format;
  node?: string;
  agentNamespace?: string;
  image?: string;
  /** No flag sets it: the command runs on a node for someone who typed --node elsewhere. */
  caller?: Caller;
}

export interface ActingFlags {
  yes?: boolean;
  allow?: string[];
  maxActions?: number;
}

export interface ScanFlags extends LookingFlags {
  demo?: boolean;
  from?: string[];
}

export interface WhyFlags extends ScanFlags {
  resource?: Accounted;
  watch?: number;
}

export interface LintFlags extends LookingFlags {
  live?: boolean;
  baseline?: string;
  allowEmpty?: boolean;
  fix?: boolean;
  yes?: boolean;
  allow?: string[];
}

export interface ReclaimFlags extends LookingFlags, ActingFlags {
  from?: string[];
  savePlan?: string;
  plan?: string;
}

export interface HistoryFlags extends LookingFlags {
  since?: { agoMs: number } | { at: number };
  allContexts?: boolean;
}

export interface UndoFlags extends LookingFlags, Pick<ActingFlags, 'yes'> {
  id: string;
}

export interface RelieveFlags extends LookingFlags, ActingFlags {
  target?: string[];
}

export interface TeardownFlags extends LookingFlags, ActingFlags {
  stopServices?: boolean;
  gracePeriod?: number;
}

export interface UiFlags
  extends ClusterFlags, Pick<LookingFlags, 'namespace' | 'namespaceSelector' | 'selector' | 'minAge' | 'config'> {
  port: number;
}
