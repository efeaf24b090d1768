// vitest's global setup for the lab suites: one build of bilge serves them all.
import { rm } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from '../../scripts/build.mjs';

export default async function ({ provide }) {
  const folder = fileURLToPath(new URL(`../../.build/bilge-${process.pid}`, import.meta.url));
  await build(folder);
  provide('bilgeFolder', folder);
  return () => rm(folder, { recursive: true, force: true });
}
