import { readdir, readFile } from 'node:fs/promises';
import path from 'node:path';

/** The licence texts of every package that one of `bundledFiles` (relative to `project`) belongs to. */
export async function noticesFor(project, bundledFiles) {
  const folders = new Set(bundledFiles.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  const notices = await Promise.all([...folders].map((folder) => noticeOf(path.resolve(project, folder))));
  const heading = 'The files in this folder include the following packages, each under its own licence.';
  return `${[heading, ...new Set(notices.sort())].join(`\n\n${'='.repeat(80)}\n\n`)}\n`;
}

async function noticeOf(folder) {
  const { name, version, license, author } = JSON.parse(await readFile(path.join(folder, 'package.json'), 'utf8'));
  const files = (await readdir(folder)).filter((file) => /^(licen[cs]e|copying|notice)\b/i.test(file)).sort();
  const texts = await Promise.all(files.map(async (file) => (await readFile(path.join(folder, file), 'utf8')).trim()));
  if (texts.length === 0) {
    if (!license) throw new Error(`${name} is bundled, but states no licence`);
    texts.push(`By ${author?.name ?? author ?? 'its authors'}. The package ships no licence text.`);
  }
  return [`${name} ${version} (${license ?? 'see below'})`, ...texts].join('\n\n');
}
