// `node --import ./bench/no-tables.mjs` asks the API server for no tables, as if a proxy dropped the wish, at no cost.
import { ClientRequest } from 'node:http';

const { setHeader } = ClientRequest.prototype;
ClientRequest.prototype.setHeader = function (name, value) {
  return setHeader.call(this, name, name === 'accept' && value.includes('as=Table') ? 'application/json' : value);
};
