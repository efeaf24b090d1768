const pad = (value: number, length = 2): string => String(value).padStart(length, '0');

/** As `toISOString`, which first finds the local time zone: where /etc/localtime is no link, by reading every zone's file. */
export function isoTime(epochMs: number): string {
  const date = new Date(epochMs);
  const year = date.getUTCFullYear();
  if (!(year >= 1000 && year <= 9999)) return date.toISOString();
  const day = `${year}-${pad(date.getUTCMonth() + 1)}-${pad(date.getUTCDate())}`;
  const time = `${pad(date.getUTCHours())}:${pad(date.getUTCMinutes())}:${pad(date.getUTCSeconds())}`;
  return `${day}T${time}.${pad(date.getUTCMilliseconds(), 3)}Z`;
}

/** In whole seconds, as Kubernetes writes a time. */
export function isoSeconds(epochMs: number): string {
  return `${isoTime(epochMs).slice(0, -5)}Z`;
}
