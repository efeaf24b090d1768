import pMap from 'p-map';
import { trimMetadata, type ApiObject } from '../../platform/kube/metadata.ts';
import { resourcePath } from '../../platform/kube/paths.ts';
import type { ListedPod } from '../accounts/workloads.ts';
import type { ReadContext } from '../source.ts';
import type { Ledger } from './ledger.ts';

const AT_ONCE = 4;

export async function readSummaryPods(
  { api, signal }: ReadContext,
  parts: { 'summary-ledgers'?: Ledger[] },
): Promise<ListedPod[]> {
  const nodes = new Set(parts['summary-ledgers']?.flatMap(({ node }) => node ?? []));
  const listOn = (node: string): Promise<ListedPod[]> =>
    api().list(
      resourcePath('v1', 'pods'),
      { fieldSelector: `spec.nodeName=${node}`, metadataOnly: true, signal },
      ({ metadata }: ApiObject) => ({
        ...trimMetadata(metadata),
        staticUid: metadata.annotations?.['kubernetes.io/config.mirror'],
      }),
    );
  return (await pMap(nodes, listOn, { concurrency: AT_ONCE })).flat();
}
