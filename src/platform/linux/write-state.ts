import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

/** Replaces one of bilge's own small files, whole or not at all. */
export function writeState(path: string, text: string): void {
  const draft = `${path}.${String(process.pid)}`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(draft, text, { mode: 0o600 });
  renameSync(draft, path);
}
