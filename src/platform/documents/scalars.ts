// What a scalar means to kubectl, whose parser reads YAML 1.1 without its base 60 and leaves dates as text.
import { FAILSAFE_SCHEMA, Type } from 'js-yaml';

const meaning = (value: unknown, words: string): [string, unknown][] => words.split(' ').map((word) => [word, value]);

const WORDS = new Map([
  ...meaning(true, 'y Y yes Yes YES true True TRUE on On ON'),
  ...meaning(false, 'n N no No NO false False FALSE off Off OFF'),
  ...meaning(null, '~ null Null NULL'),
  ...meaning(NaN, '.nan .NaN .NAN'),
  ...meaning(Infinity, '.inf .Inf .INF +.inf +.Inf +.INF'),
  ...meaning(-Infinity, '-.inf -.Inf -.INF'),
]);
const LONGEST_WORD = 5;
const NINE = 0x39;
const MAY_BE_NUMBER = /^(?:[-+\d][-+.\w]*|\.\d[-+\deE]*)$/;
const WITH_BASE = /^([-+]?)0(x[\da-f]+|b[01]+|o?[0-7]+)$/i;
const DECIMAL = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;

/** Undefined for text. */
function valueOf(plain: string): unknown {
  const word = plain.length <= LONGEST_WORD ? WORDS.get(plain) : undefined;
  if (word !== undefined || plain.charCodeAt(0) > NINE || !MAY_BE_NUMBER.test(plain)) return word;
  const digits = plain.replaceAll('_', '');
  const [, sign, based] = WITH_BASE.exec(digits) ?? [];
  const size = based === undefined ? Infinity : Number(/^\d/.test(based) ? `0o${based}` : `0${based}`);
  if (size <= 2 ** 64) return sign === '-' ? -size : size;
  return DECIMAL.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : undefined;
}

function tagged(name: string, fits: (value: unknown) => boolean): Type {
  const construct = (text: string | null): unknown => (text ? valueOf(text) : null);
  return new Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (text: string | null) => fits(construct(text)),
    construct,
  });
}

/** `<<` is an ordinary key here: the library merges in another order than kubectl. */
export const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    new Type('plain', { kind: 'scalar', resolve: (text: string) => valueOf(text) !== undefined, construct: valueOf }),
  ],
  explicit: [
    tagged('null', (value) => value === null),
    tagged('bool', (value) => typeof value === 'boolean'),
    tagged('int', Number.isInteger),
    tagged('float', (value) => typeof value === 'number'),
    new Type('tag:yaml.org,2002:binary', {
      kind: 'scalar',
      construct: (text: string | null) => Buffer.from(text ?? '', 'base64').toString(),
    }),
    // Any other tag is passed over.
    ...(['scalar', 'sequence', 'mapping'] as const).map(
      (kind) => new Type('', { kind, multi: true, construct: (value: unknown) => value ?? '' }),
    ),
  ],
});
