// Protocol Buffers, as far as the runtime's calls use them. A general library takes longer to load, and to compile its
// codecs, than all of a reading's calls do.

interface Field {
  id: number;
  /** `string`, `bool`, `int32`, `int64`, `uint64`, or the name of a message. */
  type: string;
  /** Only strings and messages repeat. A map is from strings to strings. */
  rule?: 'repeated' | 'map';
}

/** A message, with only the fields in use: the decoder skips the rest. */
export type Fields = Record<string, Field>;
export type Messages = Record<string, Fields>;

type Message = Record<string, unknown>;

const [VARINT, FIXED_64, SIZED, FIXED_32] = [0, 1, 2, 5];
const ENTRY: Fields = { key: { id: 1, type: 'string' }, value: { id: 2, type: 'string' } };
const NUMBERS: Partial<Record<string, (bits: bigint) => unknown>> = {
  bool: (bits) => bits !== 0n,
  int32: (bits) => Number(BigInt.asIntN(32, bits)),
  int64: (bits) => String(BigInt.asIntN(64, bits)),
  uint64: String,
};

export function encode(message: object, fields: Fields, messages: Messages = {}): Buffer {
  const parts = Object.entries(fields).flatMap(([name, { id, type, rule }]) => {
    const given = (message as Message)[name];
    if (given === undefined) return [];
    if (type in NUMBERS) return [varint(id * 8 + VARINT), varint(given as number | boolean)];
    const values =
      rule === 'map'
        ? Object.entries(given as Message).map(([key, value]) => encode({ key, value }, ENTRY))
        : [given]
            .flat()
            .map((value) =>
              type === 'string'
                ? Buffer.from(value as string)
                : encode(value as object, fieldsOf(type, messages), messages),
            );
    return values.flatMap((bytes) => [varint(id * 8 + SIZED), varint(bytes.length), bytes]);
  });
  return Buffer.concat(parts);
}

/** Every declared field is in the result: an omitted one has its zero value, or is null, and 64 bits are a decimal string. */
export function decode(bytes: Buffer, fields: Fields, messages: Messages = {}): Message {
  let at = 0;

  /** Exact up to 2 ** 53, which is enough for a tag or a length. */
  function readVarint(): number {
    let value = 0;
    for (let scale = 1, byte = 0x80; byte >= 0x80; scale *= 0x80) value += ((byte = bytes[at++] ?? 0) & 0x7f) * scale;
    return value;
  }

  function readMessage(own: Fields, end: number): Message {
    const byId = indexOf(own);
    const message: Message = {};
    for (const [name, field] of byId.values()) message[name] = zeroOf(field);
    while (at < end) {
      const tag = readVarint();
      const wireType = tag % 8;
      const size = wireType === SIZED ? readVarint() : 0;
      const start = at;
      if (wireType === VARINT) readVarint();
      else at += wireType === SIZED ? size : wireType === FIXED_64 ? 8 : wireType === FIXED_32 ? 4 : Infinity;
      if (!(at <= end)) throw new Error('the answer is cut short, or is no protobuf message');

      const known = byId.get((tag - wireType) / 8);
      if (!known) continue;
      const [name, { type, rule }] = known;
      const number = NUMBERS[type];
      if (wireType !== (number ? VARINT : SIZED)) throw new Error(`the answer's ${name} is no ${type}`);
      if (number) message[name] = number(bitsOf(bytes.subarray(start, at)));
      else if (rule === 'map') {
        at = start;
        const { key, value } = readMessage(ENTRY, start + size);
        (message[name] as Message)[key as string] = value;
      } else {
        if (type !== 'string') at = start;
        const value =
          type === 'string' ? bytes.toString('utf8', start, at) : readMessage(fieldsOf(type, messages), start + size);
        if (rule) (message[name] as unknown[]).push(value);
        else message[name] = value;
      }
    }
    return message;
  }

  return readMessage(fields, bytes.length);
}

const indexes = new WeakMap<Fields, Map<number, [name: string, field: Field]>>();

function indexOf(fields: Fields): Map<number, [name: string, field: Field]> {
  let index = indexes.get(fields);
  if (!index) indexes.set(fields, (index = new Map(Object.entries(fields).map((entry) => [entry[1].id, entry]))));
  return index;
}

function zeroOf({ type, rule }: Field): unknown {
  if (rule) return rule === 'map' ? {} : [];
  return type === 'string' ? '' : (NUMBERS[type]?.(0n) ?? null);
}

function fieldsOf(type: string, messages: Messages): Fields {
  const fields = messages[type];
  if (!fields) throw new Error(`the message ${type} is not declared`);
  return fields;
}

function bitsOf(varintBytes: Buffer): bigint {
  return varintBytes.reduceRight((bits, byte) => (bits << 7n) | BigInt(byte & 0x7f), 0n);
}

function varint(value: number | boolean): Buffer {
  const bytes = [];
  let bits = BigInt.asUintN(64, BigInt(value));
  for (; bits >= 0x80n; bits >>= 7n) bytes.push(Number(bits & 0x7fn) | 0x80);
  return Buffer.from([...bytes, Number(bits)]);
}
