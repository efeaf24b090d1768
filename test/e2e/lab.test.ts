import { expect, test } from 'vitest';
import { describeLab } from '../lab/harness.ts';

describeLab('the lab', { disk: '1G', inodes: 30_000 }, (lab) => {
  test('gives /var the size that the suite asks for', async () => {
    const [inodes, blocks, blockSize] = (await lab.sh('stat -fc "%c %b %S" /var')).split(' ').map(Number);
    expect(inodes).toBeCloseTo(30_000, -3);
    expect(blocks! * blockSize!).toBeLessThanOrEqual(2 ** 30);
  });

  test('runs a pod', async () => {
    const containers = [{ name: 'main', image: 'localhost/busybox:1', command: ['echo', 'hello'] }];
    await lab.apply({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'a' },
      spec: { restartPolicy: 'Never', containers },
    });
    await lab.until('kubectl get pod a | grep Completed');
    expect(await lab.kubectl('logs', 'a')).toBe('hello\n');
  });

  test("keeps a pod's way to the node when another's port leaves the bridge", async () => {
    await lab.sh(`kubectl run stays --image localhost/busybox:1; kubectl wait pod/stays --for condition=Ready --timeout 120s
      ip link add lowest address 02:00:00:00:00:01 master cni0 up type veth peer name peer
      kubectl exec stays -- ping -c 1 10.96.0.1
      ip link delete lowest`);
    expect((await lab.run(['kubectl', 'exec', 'stays', '--', 'ping', '-c', '1', '-W', '3', '10.96.0.1'])).status).toBe(
      0,
    );
  });

  test('accepts a client certificate', async () => {
    const user = await lab.sh(`cd /tmp
      openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=alice -CA /etc/lab/cert.pem -CAkey /etc/lab/key.pem -keyout key -out cert
      KUBECONFIG=/dev/null kubectl auth whoami -o jsonpath={.status.userInfo.username} --server https://127.0.0.1 \\
        --certificate-authority /etc/lab/cert.pem --client-certificate cert --client-key key`);
    expect(user).toBe('alice');
  });

  test('passes input, settings and the exit status through', async () => {
    const result = await lab.run(['sh', '-c', 'cat; echo $WORD >&2; exit 3'], { input: 'in', env: { WORD: 'set' } });
    expect(result).toEqual({ status: 3, stdout: 'in', stderr: 'set\n' });
    await expect(lab.sh('echo why; false; true')).rejects.toThrow('status 1\nwhy');
    await expect(lab.fault('absent')).rejects.toThrow('no fault named absent');
  });
});
