// Writes to the lab's etcd in batches, by gRPC, which spares etcd the decoding that its JSON gateway does.
import { once } from 'node:events';
import { connect } from 'node:http2';

const MOST_IN_A_BATCH = 100;
const MOST_UNDER_WAY = 4;

/** A protobuf field that holds bytes or a message. */
function field(number, ...parts) {
  const head = [(number << 3) | 2];
  let length = parts.reduce((sum, part) => sum + part.length, 0);
  for (; length > 127; length >>= 7) head.push((length & 127) | 128);
  return Buffer.concat([Buffer.from([...head, length]), ...parts]);
}

export class Etcd {
  #batch = [];
  #underWay = [];

  constructor(url) {
    this.session = connect(url);
  }

  async put(key, value) {
    this.#batch.push(field(2, field(2, field(1, Buffer.from(key)), field(2, Buffer.from(value)))));
    if (this.#batch.length < MOST_IN_A_BATCH) return;
    this.#underWay.push(this.#call('Txn', this.#batch.splice(0)));
    if (this.#underWay.length === MOST_UNDER_WAY) await this.#underWay.shift();
  }

  /** Does not wait for earlier puts. */
  deletePrefix(prefix) {
    return this.#call('DeleteRange', [field(1, Buffer.from(prefix)), field(2, Buffer.from(`${prefix}\x7f`))]);
  }

  async close() {
    await Promise.all([...this.#underWay, this.#call('Txn', this.#batch)]);
    this.session.close();
  }

  async #call(method, fields) {
    const frame = Buffer.concat([Buffer.alloc(5), ...fields]);
    frame.writeUInt32BE(frame.length - 5, 1);
    const headers = { ':method': 'POST', ':path': `/etcdserverpb.KV/${method}`, 'content-type': 'application/grpc' };
    const stream = this.session.request({ ...headers, te: 'trailers' });
    const outcome = {};
    for (const event of ['response', 'trailers']) stream.on(event, (some) => Object.assign(outcome, some));
    await once(stream.end(frame).resume(), 'close');
    if (outcome['grpc-status'] !== '0') throw new Error(`etcd refused a ${method}: ${outcome['grpc-message']}`);
  }
}
