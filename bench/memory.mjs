import { readFileSync } from 'node:fs';

function read(pid, entry) {
  try {
    return readFileSync(`/proc/${pid}/${entry}`, 'utf8');
  } catch {
    return '';
  }
}

const mebibytes = (status, field) => Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(status)?.[1] ?? 0) / 1024;

function descendantsOf(pid) {
  const children = read(pid, `task/${pid}/children`).split(' ').filter(Boolean);
  return [...children, ...children.flatMap(descendantsOf)];
}

/** Resident MiB. Children share Node's own pages with their parent, so only their private memory is added. */
export function memoryOf(pid) {
  const status = read(pid, 'status');
  const added = descendantsOf(pid).reduce((sum, child) => sum + mebibytes(read(child, 'status'), 'RssAnon'), 0);
  const now = mebibytes(status, 'VmRSS');
  return { now, peak: mebibytes(status, 'VmHWM'), withChildren: now + added };
}
