import { createHash } from 'node:crypto';
import { codeOf, messageOf } from '../../core/errors.ts';
import { formatBytes } from '../../core/quantity.ts';
import { onFile, readBytes } from '../../platform/own-files/index.ts';
import { whyUnreadable } from '../../platform/text-file.ts';
import { Surroundings } from '../input/surroundings.ts';
import { GO_TEMPLATE } from '../input/templates.ts';
import { soundChanges, textsOf, type Spliced } from './proof.ts';
import { exactText } from './splice.ts';

/** It is held in memory, several times over. */
const MOST_BYTES = 64 * 2 ** 20;

/** SOPS may encrypt only some values, but its checksum is of them all, and it decrypts nothing once that is wrong. */
const SOPS_CHECKSUM = /\bmac"?: *["']?ENC\[/;

const REFUSALS = {
  changed: 'the file has changed since it was read; run this again',
  linked: 'the file has hard links, whose other names would change too',
};

export interface Draft {
  bytes: Buffer;
  fixed: Buffer;
  sound: Spliced[];
}

/** `digest` is of the text that the changes were worked out from. */
export async function draftOf(
  file: string,
  digest: string | undefined,
  changes: Spliced[],
  surroundings: Surroundings,
): Promise<Draft | { refused: string }> {
  if ((await onFile('size', file)) > MOST_BYTES) return { refused: `the file is over ${formatBytes(MOST_BYTES)}` };
  const bytes = await readBytes(file);
  if (bytes.toString('hex', 0, 2) === '1f8b') return { refused: 'the file is compressed' };
  if ((await digestOf(bytes)) !== digest) return { refused: REFUSALS.changed };
  if (await isTemplate(file, bytes, surroundings)) return { refused: 'the file is a Helm template' };
  if (SOPS_CHECKSUM.test(exactText(bytes)))
    return { refused: 'an edit would break the checksum that SOPS keeps in it' };
  return { bytes, ...(await soundChanges(bytes, changes)) };
}

export async function saveDraft(file: string, { bytes, fixed }: Draft): Promise<{ refused: string } | undefined> {
  const code = await onFile('replaceFile', file, fixed, bytes);
  if (code !== undefined) return { refused: REFUSALS[code] };
  return undefined;
}

export function whyUnsaved(error: unknown): string {
  if (codeOf(error) === 'HALF_WRITTEN') return messageOf(error);
  return `the file was left as it was: ${whyUnreadable(error)}`;
}

/** A template may well be valid YAML, with its directives in quotes or with none at all. */
async function isTemplate(file: string, bytes: Buffer, surroundings: Surroundings): Promise<boolean> {
  for (const path of [file, await onFile('realpath', file)])
    if ((await surroundings.of(path)).isChartTemplate) return true;
  return GO_TEMPLATE.test(exactText(bytes));
}

async function digestOf(bytes: Buffer): Promise<string> {
  const hash = createHash('sha256');
  for await (const text of textsOf(bytes)) hash.update(text);
  return hash.digest('hex');
}
