// Protocol Buffers, as far as the runtime's calls and lists of metadata use them. A general library takes longer to load, and to compile its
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
  return readMessage({ bytes, at: 0 }, planOf(fields, messages), bytes.length);
}

interface Cursor {
  readonly bytes: Buffer;
  at: number;
}

interface Slot extends Field {
  name: string;
  number?: (bits: bigint) => unknown;
  /** Of a message, or of a map's entries. */
  inner?: Plan;
}

/** A message's fields, laid out for reading thousands of it. */
interface Plan {
  byId: (Slot | undefined)[];
  zeros: Message;
  /** Those whose zero cannot be shared. */
  gathered: Slot[];
}

const plans = new WeakMap<Fields, Plan>();

function planOf(fields: Fields, messages: Messages): Plan {
  let plan = plans.get(fields);
  if (plan) return plan;
  plans.set(fields, (plan = { byId: [], zeros: {}, gathered: [] }));
  for (const [name, { id, type, rule }] of Object.entries(fields)) {
    const number = NUMBERS[type];
    const nested = rule === 'map' ? ENTRY : number || type === 'string' ? undefined : fieldsOf(type, messages);
    const slot = { id, type, rule, name, number, inner: nested && planOf(nested, messages) };
    plan.byId[id] = slot;
    plan.zeros[name] = type === 'string' ? '' : (number?.(0n) ?? null);
    if (rule) plan.gathered.push(slot);
  }
  return plan;
}

function readMessage(cursor: Cursor, { byId, zeros, gathered }: Plan, end: number): Message {
  const message = { ...zeros };
  for (const { name, rule } of gathered) message[name] = rule === 'map' ? {} : [];
  while (cursor.at < end) {
    const tag = readVarint(cursor);
    const wireType = tag % 8;
    const size = wireType === SIZED ? readVarint(cursor) : 0;
    const start = cursor.at;
    const whole = wireType === VARINT ? readVarint(cursor) : 0;
    if (wireType !== VARINT)
      cursor.at += wireType === SIZED ? size : wireType === FIXED_64 ? 8 : wireType === FIXED_32 ? 4 : Infinity;
    if (!(cursor.at <= end)) throw new Error('the answer is cut short, or is no protobuf message');

    const slot = byId[(tag - wireType) / 8];
    if (!slot) continue;
    const { name, type, rule, number, inner } = slot;
    if (wireType !== (number ? VARINT : SIZED)) throw new Error(`the answer's ${name} is no ${type}`);
    let value;
    if (number)
      value = number(Number.isSafeInteger(whole) ? BigInt(whole) : bitsOf(cursor.bytes.subarray(start, cursor.at)));
    else if (!inner) value = cursor.bytes.toString('utf8', start, cursor.at);
    else {
      cursor.at = start;
      value = readMessage(cursor, inner, start + size);
    }
    if (!rule) message[name] = value;
    else if (rule === 'repeated') (message[name] as unknown[]).push(value);
    else (message[name] as Message)[(value as Message).key as string] = (value as Message).value;
  }
  return message;
}

/** Exact up to 2 ** 53, which is enough for a tag or a length. One that is cut short leaves the cursor past the end. */
export function readVarint(cursor: Cursor): number {
  let byte = cursor.bytes[cursor.at++] ?? 0;
  let value = byte & 0x7f;
  for (let scale = 0x80; byte >= 0x80; scale *= 0x80) value += ((byte = cursor.bytes[cursor.at++] ?? 0) & 0x7f) * scale;
  return value;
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
