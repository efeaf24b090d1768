import { once } from 'node:events';
import { createServer, type ServerHttp2Stream } from 'node:http2';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { InputError } from '../../../../src/core/errors.ts';
import { listBlobs } from '../../../../src/platform/containerd/read-store.ts';
import { readRecordIds } from '../../../../src/platform/cri/read-records.ts';
import { connectRuntime, type Runtime } from '../../../../src/platform/cri/runtime.ts';
import { removeContainer, removeSandbox, stopContainer } from '../../../../src/platform/cri/write-runtime.ts';
import { folderWith } from '../stand-in.ts';

async function runtimeThat(answer: (stream: ServerHttp2Stream) => void, deadlineMs?: number): Promise<Runtime> {
  const socket = join(folderWith({}), 'cri.sock');
  const server = createServer().on('stream', (stream) => {
    answer(stream.on('error', () => undefined));
  });
  await once(server.listen(socket), 'listening');
  const runtime = await connectRuntime(`unix://${socket}`, deadlineMs);
  onTestFinished(() => {
    runtime.close();
    server.close();
  });
  return runtime;
}

test('a runtime that hangs times out', async () => {
  const runtime = await runtimeThat(() => undefined, 200);
  await expect(runtime.listSandboxes()).rejects.toThrow(/^ListPodSandbox failed .*cri.sock: no answer in 0.2s$/);
});

test('a signal ends a call at once', async () => {
  const stop = new AbortController();
  const runtime = await runtimeThat(() => {
    stop.abort(new Error('interrupted'));
  }, 600_000);
  await expect(runtime.listContainers({}, stop.signal)).rejects.toThrow('interrupted');
});

test.each([
  ['12', 'it does not serve CRI v1'],
  ['0', 'ListContainers failed'],
])('status %s without a message is not an empty list', async (code, cause) => {
  const runtime = await runtimeThat((stream) => {
    stream.respond({ 'content-type': 'application/grpc', 'grpc-status': code }, { endStream: true });
  });
  await expect(runtime.listContainers()).rejects.toThrow(cause);
});

test("a runtime that lacks containerd's own API is not said to lack CRI", async () => {
  const { channel } = await runtimeThat((stream) => {
    stream.respond({ 'content-type': 'application/grpc', 'grpc-status': '12' }, { endStream: true });
  });
  await expect(readRecordIds(channel, 'sandbox', {})).rejects.toThrow('it does not serve containerd.services.');
});

const framed = (length: number, ...bytes: number[]): Buffer => Buffer.of(0, 0, 0, 0, length, ...bytes);
const ONE_CONTAINER = framed(5, 10, 3, 10, 1, 97);

function send(stream: ServerHttp2Stream, body: Buffer, status?: string): void {
  stream.respond({ 'content-type': 'application/grpc' }, { waitForTrailers: status !== undefined });
  stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': status, 'grpc-message': '100%25 full' }));
  stream.end(body);
}

test.each([
  ['has no status', ONE_CONTAINER, undefined, 'the connection ended before the answer did'],
  ['ends in an error', ONE_CONTAINER, '13', '100% full'],
  ['is cut between two records', framed(10, 10, 3, 10, 1, 97), '0', 'not one whole message'],
  ['is two messages', Buffer.concat([ONE_CONTAINER, ONE_CONTAINER]), '0', 'not one whole message'],
])('an answer that %s is not a list', async (_, body, status, cause) => {
  const runtime = await runtimeThat((stream) => send(stream, body, status));
  await expect(runtime.listContainers()).rejects.toThrow(cause);
});

test('a lost connection fails its call, and the next one connects again', async () => {
  let calls = 0;
  const runtime = await runtimeThat((stream) =>
    ++calls === 1 ? stream.session?.destroy() : send(stream, ONE_CONTAINER, '0'),
  );
  await expect(runtime.listContainers()).rejects.toThrow('ListContainers failed');
  expect(await runtime.listContainers()).toMatchObject([{ id: 'a' }]);
});

test('a missing socket is named', async () => {
  const socket = join(folderWith({}), 'absent.sock');
  const runtime = await connectRuntime(socket);
  await expect(runtime.version()).rejects.toThrow(`${socket}: there is no such socket`);
  runtime.close();
});

test('an endpoint must be a Unix socket', async () => {
  await expect(connectRuntime('tcp://127.0.0.1:1')).rejects.toThrow(InputError);
});

test.each([
  ['a stop that meets the exit is sent again', ['2', '0'], stopContainer, true],
  ["so are a sandbox's stop and removal", ['2', '0', '2', '0'], removeSandbox, true],
  ["so is a container's removal", ['2', '0'], removeContainer, true],
  ['one that always fails is given up', ['2', '2', '2', '2'], stopContainer, false],
  ['one that ran out of time is not sent again', ['4'], stopContainer, false],
])('%s', async (_, statuses, end, succeeds) => {
  const answers = [...statuses];
  const { channel } = await runtimeThat((stream) => send(stream, framed(0), answers.shift() ?? '0'));
  const { signal } = new AbortController();
  const ending = end === stopContainer ? stopContainer(channel, 'a', 0, signal) : end(channel, 'a', signal);
  expect([await ending.then(() => true).catch(() => false), answers]).toEqual([succeeds, []]);
});

test.each([
  ['no message', Buffer.alloc(0), '0', []],
  ['two messages', Buffer.concat([ONE_CONTAINER, ONE_CONTAINER]), '0', ['a', 'a']],
  ['a message and half of one', Buffer.concat([ONE_CONTAINER, framed(5, 10)]), '0', undefined],
  ['a message and then an error', ONE_CONTAINER, '13', undefined],
])('a stream of %s is a list only if it is whole', async (_, body, status, digests) => {
  const { channel } = await runtimeThat((stream) => send(stream, body, status));
  const blobs = await listBlobs({ channel, namespace: 'n', signal: new AbortController().signal }).catch(
    () => undefined,
  );
  expect(blobs?.map(({ digest }) => digest)).toEqual(digests);
});
