// A webhook on loopback. It notes each request in /tmp/posts, and answers with the status in /tmp/status.
import { appendFileSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

createServer(async (request, response) => {
  const [body, status] = [await json(request), Number(readFileSync('/tmp/status', 'utf8'))];
  appendFileSync('/tmp/posts', `${JSON.stringify({ status, path: request.url, body })}\n`);
  response.writeHead(status).end(request.url);
}).listen(18_099, '127.0.0.1');
