// Writes to the lab's etcd in batches, by gRPC, which spares etcd the decoding that its JSON gateway does.
import { once } from 'node:events';
import { connect } from 'node:http2';
import { field } from './protobuf.mjs';

const MOST_IN_A_BATCH = 100;
const MOST_UNDER_WAY = 4;

export class Etcd {
  #batch = [];
  #underWay = [];

  constructor(url) {
    this.session = connect(url);
  }

  async put(key, value) {
    this.#batch.push(field(2, field(2, field(1, key), field(2, value))));
    if (this.#batch.length < MOST_IN_A_BATCH) return;
    this.#underWay.push(this.#call('Txn', this.#batch.splice(0)));
    if (this.#underWay.length === MOST_UNDER_WAY) await this.#underWay.shift();
  }

  /** Does not wait for earlier puts. */
  deletePrefix(prefix) {
    return this.#call('DeleteRange', [field(1, prefix), field(2, `${prefix}\x7f`)]);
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
