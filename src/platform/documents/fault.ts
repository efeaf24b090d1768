import { formatBytes } from '../../core/quantity.ts';

export const LIMITS = {
  depth: 200,
  /** Of one object. The API server takes none over 3 MiB. */
  yamlLength: 16 * 2 ** 20,
  /** The same for JSON that is read without places, which takes far less memory. */
  jsonLength: 64 * 2 ** 20,
  /** What aliases may stand for, in characters: at once, and over a whole file for each character of it. */
  aliasedLength: 16 * 2 ** 20,
  aliasedPerCharacter: 100,
};

/** `refused`: by kubectl, though it was understood and read. `unclosed`: the text ends inside a bracket or a quote. */
export type FaultCode = 'invalid' | 'unclosed' | 'limit' | 'refused';

/** What is wrong with a text, and its offset there. */
export class Fault extends Error {
  readonly code: FaultCode;
  readonly offset: number;

  constructor(code: FaultCode, offset: number, message: string) {
    super(message);
    this.code = code;
    this.offset = offset;
  }
}

export const tooDeep = (offset: number): Fault =>
  new Fault('limit', offset, `past the limit of ${LIMITS.depth} levels of nesting`);

export const tooLong = (offset: number, most: number): Fault =>
  new Fault('limit', offset, `past the limit of ${formatBytes(most)} for one object`);

export const tooAliased = (offset: number): Fault =>
  new Fault(
    'limit',
    offset,
    `past the limit on what aliases stand for: ${formatBytes(LIMITS.aliasedLength)}, or ${LIMITS.aliasedPerCharacter} times the file`,
  );
