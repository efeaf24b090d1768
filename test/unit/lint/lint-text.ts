import { vi } from 'vitest';
import type { Report } from '../../../src/core/report.ts';
import { DEFAULT_SETTINGS } from '../../../src/core/settings.ts';
import { checks } from '../../../src/lint/checks/index.ts';
import { lint } from '../../../src/lint/command.ts';
import { readManifest } from '../../../src/lint/input/manifest.ts';
import { review } from '../../../src/lint/review.ts';
import type { Spec } from '../../../src/lint/workload.ts';

/** In pieces, as it would come from a file. */
export async function lintText(text: string) {
  const specs: Spec[] = [];
  const manifest = await readManifest({ file: 'a.yaml' }, text.match(/[^]{1,30000}/g) ?? [], (spec) =>
    specs.push(spec),
  );
  return { ...manifest, specs, ...review(specs, checks, DEFAULT_SETTINGS) };
}

/** The command with `-o json`, in this process. */
export async function lintPaths(paths: string[], flags = {}) {
  const [stdout, stderr] = [process.stdout, process.stderr].map((stream) =>
    vi.spyOn(stream, 'write').mockImplementation(() => true),
  );
  try {
    const status = await lint(paths, { output: 'json', ...flags });
    const [json, diff] = [stdout, stderr].map((spy) => spy.mock.calls.map(([text]) => String(text)).join(''));
    return { status, json, diff, report: JSON.parse(json) as Report };
  } finally {
    for (const spy of [stdout, stderr]) spy.mockRestore();
  }
}
