/** Reaching the cluster from a laptop, and reading its files. Each case is put to the real kubectl too. */
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { describe, expect, onTestFinished, test } from 'vitest';
import { tool } from '../harness/child.ts';
import { berthCommand } from '../harness/cli.ts';
import { writeKubeconfig } from '../harness/kubeconfig.ts';
import { BACKEND, cli, eventually, queues, startBerth, useCluster, workload } from '../harness/vitest.ts';

const { cluster, api } = useCluster({
  reset: false,
  async setup(it) {
    await it.addNode({ labels: { 'machine-family': 'e2' } });
    await queues(it, { cpu: 8 });
  },
});

const NO_PROXIES = Object.fromEntries(
  ['HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY'].flatMap((name) => [name, name.toLowerCase()]).map((name) => [name, '']),
);
const programs = () => ({ berth: [...berthCommand(), 'queues'], kubectl: [tool('kubectl'), 'get', 'clusterqueues'] });

/** With `typed`, the command has a terminal, on which that is the answer to its prompt. */
function run(words, env, typed?) {
  const line = words.map((word) => `'${word}'`).join(' ');
  const [command, ...args] = typed === undefined ? words : ['script', '-qec', line, '/dev/null'];
  const options = { env: { ...process.env, ...NO_PROXIES, KUBECACHEDIR: join(cluster.dir, 'cache'), ...env } };
  return new Promise((resolve) => {
    const child = execFile(command, args, options, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
    child.stdout.on('data', (text) => text.includes('Code?') && child.stdin.write(`${typed}\n`));
  });
}

const kubeconfig = (access) => writeKubeconfig(join(cluster.dir, `${crypto.randomUUID()}.kubeconfig`), access);

describe.runIf(BACKEND === 'local').for(['berth', 'kubectl'])('%s', (name) => {
  test('goes through HTTPS_PROXY or proxy-url, but reaches loopback directly', async () => {
    const { cluster: target, user } = cluster.backend.access;
    const { hostname, port } = new URL(target.server);
    const tunnels = new Set();
    const proxy = createServer().on('connect', ({ url, headers }, socket) => {
      tunnels.add(`${url} ${atob(headers['proxy-authorization']?.split(' ')[1] ?? '')}`);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, connect(Number(port), hostname), socket, () => {});
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close());
    const address = `127.0.0.1:${proxy.address().port}`;
    const route = async (settings, env) => {
      tunnels.clear();
      const KUBECONFIG = kubeconfig({ cluster: { ...target, ...settings }, user });
      expect(await run(programs()[name], { KUBECONFIG, ...env })).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('main'),
        stderr: '',
      });
      return [...tunnels];
    };
    // Only the proxy knows this name.
    const remote = { server: 'https://api.berth.test', 'tls-server-name': 'kubernetes.default' };
    const env = { https_proxy: `ada:p%40ss@${address}`, NO_PROXY: '.api.berth.test,10.0.0.0/8' };
    expect(await route(remote, env)).toEqual(['api.berth.test:443 ada:p@ss']);
    expect(await route({}, env)).toEqual([]);
    expect(await route({ 'proxy-url': `http://${address}` }, { NO_PROXY: '*' })).toEqual([`${hostname}:${port} `]);
  });

  test('lets a credential plugin prompt on a terminal, and shows what it says without one', async () => {
    const told = join(cluster.dir, `${name}.told`);
    const script = `const info = JSON.parse(process.env.KUBERNETES_EXEC_INFO);
      fs.writeFileSync(process.env.TOLD, JSON.stringify(info));
      console.error(info.spec.interactive ? 'Code?' : 'Log in first');
      if (!info.spec.interactive) process.exit(1);
      process.stdin.once('data', (code) => {
        const token = String(code).trim() === '1234' ? process.env.TOKEN : 'wrong';
        console.log(JSON.stringify({ apiVersion: info.apiVersion, kind: info.kind, status: { token } }));
        process.exit();
      });`;
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'lab' } }];
    const target = { ...cluster.backend.access.cluster, extensions };
    const TOKEN = await cluster.adminToken();
    const login = (interactiveMode, typed?) => {
      const exec = {
        ...{ apiVersion: 'client.authentication.k8s.io/v1', command: process.execPath, args: ['-e', script] },
        ...{ interactiveMode, provideClusterInfo: true, env: [{ name: 'TOLD', value: told }] },
      };
      return run(programs()[name], { KUBECONFIG: kubeconfig({ cluster: target, user: { exec } }), TOKEN }, typed);
    };
    expect(await login('IfAvailable', '1234')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Code\?.*main/s),
    });
    const { extensions: _, ...settings } = target;
    expect(JSON.parse(readFileSync(told, 'utf8'))).toEqual({
      apiVersion: 'client.authentication.k8s.io/v1',
      kind: 'ExecCredential',
      spec: { interactive: true, cluster: { ...settings, config: { audience: 'lab' } } },
    });
    const refusal = expect.stringMatching(/^Log in first.*failed with exit code 1\s*$/s);
    expect(await login('IfAvailable')).toMatchObject({ code: 1, stderr: refusal });
    expect(await login('Never', '')).toMatchObject({ code: 1, stdout: refusal });
    expect(await login('Always')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('standard input is not a terminal'),
    });
  });
});

test('explain -f takes what kubectl takes', async () => {
  const text = `\ufeffapiVersion: batch/v1
kind: JobList
items:
- metadata:
    name: mine
    namespace: ""
    labels: {kueue.x-k8s.io/queue-name: main}
  spec:
    template:
      spec:
        restartPolicy: Never
        nodeSelector:
          machine-family: e2
        volumes: [{name: keys, secret: {secretName: keys, defaultMode: 0o755}}]
        containers:
        - name: main
          image: busybox
          workingDir: .
          args: [12:30:00,
8080:22, "a
b"]
`;
  const file = join(cluster.dir, 'powershell.yaml');
  writeFileSync(file, text.replaceAll('\n', '\r\n'), 'utf16le');
  expect(await cluster.kubectl('apply', '--dry-run=server', '-f', file)).toContain('job.batch/mine created');
  const { items } = JSON.parse((await cli(cluster.kubeconfig, ['explain', '-f', file, '-o', 'json'])).stdout);
  expect(items).toMatchObject([{ job: { kind: 'Job', namespace: 'default', name: 'mine' }, outlook: 'Starts' }]);
});

test("users' control characters are escaped in the log and in every form of output", async () => {
  const odd = 'a\u009b\u202e\u007f\u001b\rz';
  const mine = workload({ name: 'odd', cpu: 1 });
  mine.spec.podSets[0].template.spec.containers[0].resources.requests = { [`example.com/${odd}`]: 1 };
  await api.create(mine);
  const berth = await startBerth(cluster, { args: ['--log-level=debug'] });
  await eventually(() =>
    expect(berth.logs.filter((line) => JSON.stringify(line).includes('a\u009b\u202e'))).not.toEqual([]),
  );
  const outputs = await Promise.all(
    ['', ' -o yaml', ' -o json'].map((flag) => cli(cluster.kubeconfig, `explain workload/odd${flag}`.split(' '))),
  );
  for (const text of [berth.output.join('\n'), ...outputs.map(({ stdout }) => stdout)]) {
    expect(text).toContain(String.raw`a\u009b\u202e\u007f\u001b`);
    expect([...odd.slice(1, -1)].filter((character) => text.includes(character))).toEqual([]);
  }
});
