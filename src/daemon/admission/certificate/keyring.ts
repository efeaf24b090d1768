import { createPrivateKey, X509Certificate } from 'node:crypto';

const HOUR = 3_600_000;
const LIFETIME_MS = 365 * 24 * HOUR;
const RENEW_WITHIN_MS = LIFETIME_MS / 3;
/** For an API server whose clock is behind. */
const BACKDATED_MS = HOUR;
/** For every API server to learn of a new caBundle. */
const SETTLING_MS = 60_000;

export interface KeyPair {
  cert: string;
  key: string;
  validFrom: number;
  validTo: number;
}

/** Both are in the caBundle, so replicas need not change over at the same moment. */
export interface Keyring {
  current: KeyPair;
  previous?: KeyPair;
}

/** A Secret's `data`, in base64. */
export type SecretData = Record<string, string | undefined>;

/** Undefined if the Secret is empty or damaged, or its certificate has expired or is for another Service. */
export function keyringOf(data: SecretData, host: string, now: number): Keyring | undefined {
  const [current, previous] = ['tls', 'previous'].map((name) =>
    usable(decode(data[`${name}.crt`]), decode(data[`${name}.key`]), host, now),
  );
  return current && { current, previous };
}

export function isDue({ current }: Keyring, now: number): boolean {
  return current.validTo - now < RENEW_WITHIN_MS;
}

/** The Secret's next data: a new certificate, beside the one that is in use. */
export async function renewed(inUse: KeyPair | undefined, host: string, now: number): Promise<SecretData> {
  // The library is needed once in eight months.
  const { issue } = await import('./issue.ts');
  const { cert, key } = await issue(host, new Date(now - BACKDATED_MS), new Date(now + LIFETIME_MS));
  return {
    'tls.crt': encode(cert),
    'tls.key': encode(key),
    ...(inUse && { 'previous.crt': encode(inUse.cert), 'previous.key': encode(inUse.key) }),
  };
}

export function bundleOf({ current, previous }: Keyring): string {
  return encode(current.cert + (previous?.cert ?? ''));
}

/** `isPublished`: the caBundle already held the current certificate before this round. */
export function pairToServe({ current, previous }: Keyring, isPublished: boolean, now: number): KeyPair {
  const isSettled = isPublished && now - current.validFrom > BACKDATED_MS + SETTLING_MS;
  return isSettled ? current : (previous ?? current);
}

function usable(pem: string, key: string, host: string, now: number): KeyPair | undefined {
  try {
    const certificate = new X509Certificate(pem);
    const [validFrom, validTo] = [Date.parse(certificate.validFrom), Date.parse(certificate.validTo)];
    const fits = certificate.checkHost(host) !== undefined && certificate.checkPrivateKey(createPrivateKey(key));
    // Encoded afresh, so that nothing else in the field reaches the caBundle.
    return fits && validFrom <= now && now < validTo
      ? { cert: certificate.toString(), key, validFrom, validTo }
      : undefined;
  } catch {
    return undefined;
  }
}

function encode(text: string): string {
  return Buffer.from(text).toString('base64');
}

function decode(base64 = ''): string {
  return Buffer.from(base64, 'base64').toString();
}
