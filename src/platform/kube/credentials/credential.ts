import { createSecureContext } from 'node:tls';
import { causeOf } from '../causes.ts';

export interface Credential {
  /** The header's whole value. */
  authorization?: string;
  cert?: string;
  key?: string;
  /** Epoch milliseconds. Unset: good until the server refuses it. */
  expiresAt?: number;
}

/** Gets a credential afresh each time that it is called. */
export type Issuer = (signal: AbortSignal) => Promise<Credential>;

/** How long a credential from a file is trusted. The kubelet replaces a token well over a minute before it expires. */
export const REREAD_MS = 60_000;

export function bearer(token: string, fault: (problem: string) => Error): string {
  const trimmed = token.trim();
  if (!trimmed) throw fault('is empty');
  if (/[^ -~]/.test(trimmed)) throw fault('has a line break or another character that HTTP cannot carry');
  return `Bearer ${trimmed}`;
}

export function keyPairFault(cert: string | undefined, key: string | undefined): string | undefined {
  if (!cert || !key) return 'a client certificate and its key must come together';
  try {
    createSecureContext({ cert, key });
    return undefined;
  } catch (error) {
    return `the client certificate and key cannot be used: ${causeOf(error)}`;
  }
}
