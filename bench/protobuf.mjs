// As much protobuf as it takes to fill etcd. The API server starts several times sooner on it than on JSON.

/** A field that holds text, bytes or a message. */
export function field(number, ...contents) {
  const parts = contents.map((part) => (typeof part === 'string' ? Buffer.from(part) : part));
  const head = [(number << 3) | 2];
  let length = parts.reduce((sum, part) => sum + part.length, 0);
  for (; length > 127; length >>= 7) head.push((length & 127) | 128);
  return Buffer.concat([Buffer.from([...head, length]), ...parts]);
}

function fieldsOf(message) {
  const fields = [];
  let at = 0;
  const varint = (byte = message[at++]) => (byte < 128 ? byte : (byte & 127) + 128 * varint());
  while (at < message.length) {
    const [start, tag, value] = [at, varint(), varint()];
    const content = message.subarray(at, (at += tag & 7 ? value : 0));
    fields.push({ number: tag >> 3, content, whole: message.subarray(start, at) });
  }
  return fields;
}

const contentOf = (message, wanted) => fieldsOf(message).find(({ number }) => number === wanted).content;
const without = (message, ...numbers) =>
  Buffer.concat(fieldsOf(message).flatMap(({ number, whole }) => (numbers.includes(number) ? [] : [whole])));

/** From a pod as the API server encodes it. The numbers are those of Kubernetes' generated.proto files. */
export function podCloner(encoded) {
  const [magic, envelope] = [encoded.subarray(0, 4), encoded.subarray(4)];
  const [type, pod] = [without(envelope, 2), contentOf(envelope, 2)];
  const [metadata, spec, status] = [
    without(contentOf(pod, 1), 1, 3, 5, 6, 13),
    without(contentOf(pod, 2), 10),
    without(pod, 1, 2),
  ];
  const isController = Buffer.from([6 << 3, 1]);
  return ({ name, namespace, uid, owner }, { nodeName }) => {
    const reference = [field(1, owner.kind), field(3, owner.name), field(4, owner.uid), field(5, owner.apiVersion)];
    const own = [field(1, name), field(3, namespace), field(5, uid), field(13, ...reference, isController)];
    return Buffer.concat([
      magic,
      type,
      field(2, field(1, metadata, ...own), field(2, spec, field(10, nodeName)), status),
    ]);
  };
}
