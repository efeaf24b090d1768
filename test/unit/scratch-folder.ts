import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** An empty folder that lasts as long as the current test. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'bilge-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

export function scratchFile(name: string, content: string | Buffer): string {
  const path = join(scratchFolder(), name);
  writeFileSync(path, content);
  return path;
}
