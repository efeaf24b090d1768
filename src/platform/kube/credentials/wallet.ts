import type { Credential, Issuer } from './credential.ts';

/** A failure is remembered this long, so that a broken plugin runs once for a scan and not once for each source. */
const FAILURE_MS = 10_000;

interface Issue {
  result: Promise<Credential>;
  credential?: Credential;
  expiresAt: number;
}

/** Holds the current credential. Requests that need a new one at the same time share one call of the issuer. */
export class Wallet {
  readonly #issuer: Issuer;
  readonly #closing = new AbortController();
  #issue: Issue | undefined;

  constructor(issuer: Issuer) {
    this.#issuer = issuer;
  }

  current(): Promise<Credential> {
    if (!this.#issue || this.#issue.expiresAt <= Date.now()) this.#issue = this.#start();
    return this.#issue.result;
  }

  /** After the server has refused a credential. Tells whether there is now a different one to try. */
  async replace(refused: Credential): Promise<boolean> {
    if (this.#issue?.credential === refused) this.#issue = undefined;
    const { authorization, cert } = await this.current();
    return authorization !== refused.authorization || cert !== refused.cert;
  }

  close(): void {
    this.#closing.abort();
  }

  #start(): Issue {
    const issue: Issue = { result: this.#issuer(this.#closing.signal), expiresAt: Infinity };
    issue.result.then(
      (credential) => {
        issue.credential = credential;
        issue.expiresAt = credential.expiresAt ?? Infinity;
      },
      () => {
        issue.expiresAt = Date.now() + FAILURE_MS;
      },
    );
    return issue;
  }
}
