import { toJson } from '../model/json.ts';
import type { Report } from '../model/report.ts';

export function renderJson(report: Report): string {
  return `${toJson(report, 2)}\n`;
}
