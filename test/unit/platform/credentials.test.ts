import { existsSync, readFileSync, unlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, test, vi } from 'vitest';
import { stringify } from 'yaml';
import type { KubeApi } from '../../../src/platform/kube/api.ts';
import { holdTime } from '../hold-time.ts';
import { connected, folderWith, json, kubeconfig, standIn, status, TOKEN, type Answer } from './stand-in.ts';

const apiVersion = 'client.authentication.k8s.io/v1';
const echo: Answer = (response, request) => json({ seen: request.headers.authorization })(response, request);
const grant = (fields: string): string =>
  `echo '{"kind":"ExecCredential","apiVersion":"${apiVersion}","status":{${fields}}}' | sed "s/RUN/$(grep -c . runs)/"`;

async function withPlugin(
  script: string,
  { exec = {}, answers = [echo], credentialMs = 60_000 } = {},
): Promise<{ api: KubeApi; folder: string; runs: () => number[] }> {
  const { url } = await standIn(...answers);
  const cluster = {
    server: url,
    extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { zone: 'a' } }],
  };
  const folder = folderWith({
    plugin: `#!/bin/sh\ncd "$(dirname "$0")"\necho $$ >>runs\n${script}\n`,
    runs: '',
    config: kubeconfig(cluster, { exec: { apiVersion, command: './plugin', interactiveMode: 'Never', ...exec } }),
  });
  const env = { PATH: process.env.PATH, KUBECONFIG: join(folder, 'config') };
  const runs = (): number[] => readFileSync(join(folder, 'runs'), 'utf8').split('\n').filter(Boolean).map(Number);
  return { api: await connected({ env, timing: { credentialMs } }), folder, runs };
}

function isGone(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch {
    return true;
  }
}

describe('an exec plugin', () => {
  test('gets its arguments, its environment and the cluster', async () => {
    const exec = { args: ['a b'], env: [{ name: 'WHO', value: 'me' }], provideClusterInfo: true };
    const script = `printf '["%s","%s",%s]' "$1" "$WHO" "$KUBERNETES_EXEC_INFO" >seen; ${grant('"token":"t"')}`;
    const { api, folder } = await withPlugin(script, { exec });
    expect(existsSync(join(folder, 'seen'))).toBe(false);
    await api.get('/x');
    expect(JSON.parse(readFileSync(join(folder, 'seen'), 'utf8'))).toEqual([
      'a b',
      'me',
      {
        kind: 'ExecCredential',
        apiVersion,
        spec: { interactive: false, cluster: { server: api.server, config: { zone: 'a' } } },
      },
    ]);
  });

  test('runs again when its token has expired', async () => {
    const { api } = await withPlugin(grant('"token":"tRUN","expirationTimestamp":"2020-01-01T00:00:00Z"'));
    expect([await api.get('/x'), await api.get('/x')]).toEqual([{ seen: 'Bearer t1' }, { seen: 'Bearer t2' }]);
  });

  test("runs once when its token's expiry is Go's zero time", async () => {
    const { api } = await withPlugin(grant('"token":"tRUN","expirationTimestamp":"0001-01-01T00:00:00Z"'));
    expect([await api.get('/x'), await api.get('/x')]).toEqual([{ seen: 'Bearer t1' }, { seen: 'Bearer t1' }]);
  });

  test.each([
    `kind: ExecCredential\napiVersion: ${apiVersion}\nstatus:\n  token: t\n  expirationTimestamp: 2999-01-01T00:00:00Z`,
    JSON.stringify({ kind: 'ExecCredential', apiVersion, status: { token: 't', clientKeyData: '' } }, null, '\t'),
  ])('may answer in YAML, or in JSON with tabs: %#', async (answer) => {
    expect(await (await withPlugin(`echo '${answer}'`)).api.get('/x')).toEqual({ seen: 'Bearer t' });
  });

  test('runs once more, and only once, for a write that got a 401', async () => {
    const refused = status(401, 'Unauthorized');
    const { api, runs } = await withPlugin(grant('"token":"tRUN"'), { answers: [refused, echo, refused] });
    expect(await api.send('DELETE', '/x', {})).toEqual({ seen: 'Bearer t2' });
    await expect(api.get('/x')).rejects.toMatchObject({ status: 401 });
    expect(runs()).toHaveLength(3);
  });

  test('may leave an agent that holds its output', async () => {
    const { api } = await withPlugin(`(while [ -e runs ]; do sleep 0.1; done) &\n${grant('"token":"t"')}`);
    expect(await api.get('/x')).toEqual({ seen: 'Bearer t' });
  });

  test.each([
    ['echo "session expired" >&2; exit 3', {}, 'exited with 3: session expired'],
    [`echo ${TOKEN}`, {}, 'did not print a valid ExecCredential'],
    [`echo '{"token": "${TOKEN}'`, {}, 'did not print a valid ExecCredential'],
    [grant(''), {}, 'gave neither a token nor a certificate'],
    ['exec yes', {}, 'printed too much'],
    ['', { command: './absent', installHint: 'Install it\nwith brew.' }, 'is not installed: Install it with brew.'],
  ])('that fails says why, and is not run for each request: %s', async (script, exec, cause) => {
    const { api, runs } = await withPlugin(script, { exec });
    await expect(api.get('/x')).rejects.toThrow(new RegExp(`of user "test" ${cause}$`));
    await expect(api.get('/y')).rejects.toThrow(cause);
    expect(runs().length).toBeLessThan(2);
  });

  test('that hangs times out', async () => {
    const { api, runs } = await withPlugin('exec sleep 600', { credentialMs: 300 });
    await expect(api.get('/x')).rejects.toThrow('gave no answer in 0.3s');
    await vi.waitUntil(() => runs().every(isGone), 10_000);
  });

  test('that hangs is ended by close', async () => {
    const { api, runs } = await withPlugin('exec sleep 600');
    const reading = expect(api.get('/x')).rejects.toThrow('has been closed');
    await vi.waitUntil(() => runs().length > 0, 10_000);
    await api.close();
    await reading;
    await vi.waitUntil(() => runs().every(isGone), 10_000);
  });
});

test('a tokenFile that is empty or gone gives way to the last token that was read, or else to `token`', async () => {
  holdTime('Date');
  const config = kubeconfig({ server: (await standIn(echo)).url }, { token: 'inline', tokenFile: 'token' });
  const folder = folderWith({ config, token: '\n' });
  const api = await connected({ kubeconfig: join(folder, 'config'), env: {} });
  const seenAfter = (change: (file: string) => void): Promise<unknown> => {
    change(join(folder, 'token'));
    vi.advanceTimersByTime(60_000);
    return api.get('/x');
  };
  expect(await api.get('/x')).toEqual({ seen: 'Bearer inline' });
  expect(await seenAfter((file) => writeFileSync(file, 'renewed'))).toEqual({ seen: 'Bearer renewed' });
  expect(await seenAfter((file) => writeFileSync(file, ''))).toEqual({ seen: 'Bearer renewed' });
  expect(await seenAfter(unlinkSync)).toEqual({ seen: 'Bearer renewed' });
});

test('an empty tokenFile with no other token is a fault', async () => {
  const folder = folderWith({ config: kubeconfig({ server: 'https://127.0.0.1' }, { tokenFile: 't' }), t: '' });
  await expect(connected({ kubeconfig: join(folder, 'config'), env: {} })).rejects.toThrow('the token in t is empty');
});

describe('an OIDC login', () => {
  const idToken = (exp: number): string => `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.sig`;
  const fresh = idToken(2 ** 33);

  async function login(token: string, granting: Answer, more = {}): Promise<{ api: KubeApi; file: string }> {
    const issuer = await standIn(json({ token_endpoint: `${(await standIn(granting)).url}/token` }));
    const config = {
      'idp-issuer-url': issuer.url,
      'client-id': 'cli',
      'id-token': token,
      'refresh-token': 'first',
      ...more,
    };
    const content = kubeconfig({ server: (await standIn(echo)).url }, { 'auth-provider': { name: 'oidc', config } });
    const file = join(folderWith({ config: `# mine\n${stringify(content)}` }), 'config');
    return { api: await connected({ kubeconfig: file, env: {} }), file };
  }

  test('is used as it is while it lasts', async () => {
    expect(await (await login(fresh, json({}, 400))).api.get('/x')).toEqual({ seen: `Bearer ${fresh}` });
  });

  test('is refreshed, and the new refresh token is kept', async () => {
    let form = '';
    const { api, file } = await login(idToken(1), async (response, request) => {
      form = await text(request);
      json({ id_token: fresh, refresh_token: 'second' })(response, request);
    });
    expect(await api.get('/x')).toEqual({ seen: `Bearer ${fresh}` });
    expect(form).toBe('grant_type=refresh_token&refresh_token=first');
    expect(readFileSync(file, 'utf8')).toMatch(/^# mine\n.*refresh-token: second/s);
  });

  const form = 'grant_type=refresh_token&refresh_token=first';
  const basic = [`Basic ${btoa('cli:a%3Ab+%C3%A9')}`, form];
  const inForm = [undefined, `${form}&client_id=cli&client_secret=a%3Ab+%C3%A9`];
  const granted = json({ id_token: fresh, refresh_token: '' });

  async function refreshWith(...answers: Answer[]) {
    const asked: unknown[] = [];
    const granting: Answer = async (response, request) =>
      answers[asked.push([request.headers.authorization, await text(request)]) - 1]?.(response, request);
    return { ...(await login(idToken(1), granting, { 'client-secret': 'a:b é' })), asked };
  }

  test.each([
    ['by HTTP Basic', [granted], [basic]],
    ['in the form when Basic is refused', [json({ error: 'invalid_client' }, 401), granted], [basic, inForm]],
    ['in the form when the refusal is a 200', [json({ error: 'invalid_client' }), granted], [basic, inForm]],
  ])('sends its secret %s, and keeps a refresh token that is not replaced', async (_, answers, expected) => {
    const { api, file, asked } = await refreshWith(...answers);
    expect(await api.get('/x')).toEqual({ seen: `Bearer ${fresh}` });
    expect(asked).toEqual(expected);
    expect(readFileSync(file, 'utf8')).toContain('refresh-token: first');
  });

  test('does not spend its refresh token again when an answer is lost', async () => {
    const { api, asked } = await refreshWith((response) => response.destroy(), granted);
    await expect(api.get('/x')).rejects.toThrow('cannot be refreshed: lost the connection');
    expect(asked).toEqual([basic]);
  });

  test('says so when the issuer refuses', async () => {
    await expect((await login(idToken(1), json({}, 400))).api.get('/x')).rejects.toThrow('answered 400; log in again');
  });
});
