import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { VERSION } from '../../../src/cli/version.ts';

function berth(args, preload = '') {
  const script = `data:text/javascript,${encodeURIComponent(preload)}`;
  return spawnSync(process.execPath, ['--import', script, 'src/cli/bin.ts', ...args], { encoding: 'utf8' });
}

test('says in one line that Node is too old', () => {
  const { status, stderr } = berth(['--help'], `Object.defineProperty(process.versions, 'node', { value: '20.1.0' })`);
  expect([status, stderr]).toEqual([1, 'berth needs Node 24 or later, but this is Node 20.1.0\n']);
});

test('prints its version', () => {
  expect(berth(['--version']).stdout).toBe(`${VERSION}\n`);
});

test('--help loads no package but commander', () => {
  const trace = `import { registerHooks } from 'node:module';
    registerHooks({ load: (url, context, next) => (console.error(url), next(url, context)) });`;
  const { stdout, stderr } = berth(['controller', '--help'], trace);
  expect(stdout).toContain('--webhook-url');
  expect(new Set(stderr.match(/node_modules\/[^/]+/g))).toEqual(new Set(['node_modules/commander']));
});

test.each([
  ['--webhook-url', 'http://127.0.0.1:9443'],
  ['--webhook-url', '127.0.0.1:9443'],
  ['--webhook-url', 'https://127.0.0.1:9443/path'],
  ['--webhook-url', 'https://127.0.0.1:0'],
  ['--fit', 'maybe'],
  ['--race-timeout', '30'],
  ['--slot-lapse', '1000h'],
])('refuses %s %s', (flag, value) => {
  const { status, stderr } = berth(['controller', '--kubeconfig', 'absent', flag, value]);
  expect(status).toBe(1);
  expect(stderr).toContain(`'${flag} <`);
});

/** The controller's heap limit in MiB. Node takes the limit on a process's data for a container's. */
function heapUnder(limitMiB, env = {}) {
  const report = `import v8 from 'node:v8';
    process.on('exit', () => console.error(v8.getHeapStatistics().heap_size_limit / 2 ** 20));`;
  const preload = `data:text/javascript,${encodeURIComponent(report)}`;
  const command = [process.execPath, '--import', preload, 'src/cli/bin.ts', 'controller', '--help'];
  const script = `ulimit -d ${limitMiB * 1024} && exec "$@"`;
  return Number(spawnSync('sh', ['-c', script, 'sh', ...command], { env: { ...process.env, ...env } }).stderr);
}

test("the controller's heap follows the memory limit, unless the user has sized it", () => {
  const young = 24;
  expect([heapUnder(1024), heapUnder(2048)]).toEqual([768 + young, 1536 + young]);
  expect(heapUnder(2048, { NODE_OPTIONS: '--max-old-space-size=300' })).toBe(300 + young);
});
