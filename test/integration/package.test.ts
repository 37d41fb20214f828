import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { VERSION } from '../../src/cli/version.ts';
import { tool } from '../harness/child.ts';
import { job, node, queues, ROOT, startBerth, useCluster } from '../harness/vitest.ts';
import { observe } from './observations.ts';

const SOURCES = ['package.json', 'package-lock.json', 'tsconfig.json', '.gitignore', 'LICENSE', 'src', 'crds', 'hack'];
const CONSUMER = `import { describeVerdict, FitChecker, type Verdict } from 'berth/fit';

const fit = new FitChecker({ nodes: [${JSON.stringify(node({ gpu: 4 }))}] });
const verdict: Verdict = fit.checkGang([{ count: 1, template: ${JSON.stringify(job({ gpu: 8 }).spec.template)} }]);
// @ts-expect-error Without its types, this would pass.
verdict.kind === 'Maybe';
console.log(describeVerdict(verdict));
`;

const { cluster, api } = useCluster();
const { runs } = observe(cluster);

async function run(cwd, command, ...args) {
  // Under `npm test`, npm's variables would point the npm below at the checkout.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(npm_config_local_prefix|GIT_.*)$/.test(name));
  const env = {
    ...Object.fromEntries(inherited),
    PATH: `${tool('')}:/usr/bin:/bin:${join(cwd, 'node_modules/.bin')}`,
    npm_config_prefer_offline: 'true',
  };
  const { stdout } = await promisify(execFile)(command, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

/** Each makes, from a copy of the sources, what is given to `npm install`. */
const ORIGINS = {
  async 'npm pack'(source) {
    symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
    await run(source, 'npm', 'pack');
    return join(source, `berth-${VERSION}.tgz`);
  },
  async 'a git URL'(source) {
    const git = (...args) => run(source, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args);
    await git('init');
    await git('add', '.');
    await git('commit', '--no-gpg-sign', '--message', 'Berth');
    return `git+${pathToFileURL(source)}`;
  },
};

test.for(Object.keys(ORIGINS))(
  'installed from %s, `berth controller` runs a Job, `kubectl berth` answers and `berth/fit` has its types',
  { timeout: 600_000 },
  async (origin) => {
    const [source, project] = ['source', 'project'].map((name) => join(cluster.dir, origin.replaceAll(' ', '-'), name));
    for (const name of SOURCES) cpSync(join(ROOT, name), join(source, name), { recursive: true });
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), '{"type": "module"}');
    await run(project, 'npm', 'install', '--no-audit', await ORIGINS[origin](source));
    expect(existsSync(join(project, 'node_modules/berth/crds/workloads.kueue.x-k8s.io.yaml'))).toBe(true);

    writeFileSync(join(project, 'fit.ts'), CONSUMER);
    await run(project, join(ROOT, 'node_modules/.bin/tsc'), '--strict', '--module', 'nodenext', 'fit.ts');
    expect(await run(project, 'node', 'fit.js')).toContain('NodeResourcesFit (insufficient example.com/gpu)');

    vi.stubEnv('BERTH_BIN', join(project, 'node_modules/.bin/berth'));
    onTestFinished(() => void vi.unstubAllEnvs());
    await startBerth(cluster, { env: { PATH: tool('') } });
    await cluster.addNode({ gpu: 4 });
    await queues(cluster, { gpu: 4 });
    await runs(await api.create(job({ gpu: 4 })));

    const plugin = (...args) => run(project, 'kubectl', 'berth', ...args);
    expect(await plugin('--help')).toContain('Usage: kubectl berth');
    const { items } = JSON.parse(await plugin('queues', '--kubeconfig', cluster.kubeconfig, '-o', 'json'));
    expect(items).toMatchObject([{ name: 'main' }]);
  },
);

test('installed globally from a git URL, the command outlives the clone', { timeout: 600_000 }, async () => {
  const [source, prefix] = ['source', 'prefix'].map((name) => join(cluster.dir, 'global', name));
  for (const name of SOURCES) cpSync(join(ROOT, name), join(source, name), { recursive: true });
  const url = await ORIGINS['a git URL'](source);
  await run(cluster.dir, 'npm', 'install', '--global', '--prefix', prefix, '--no-audit', url);

  vi.stubEnv('BERTH_BIN', join(prefix, 'bin/berth'));
  onTestFinished(() => void vi.unstubAllEnvs());
  await startBerth(cluster, { env: { PATH: tool('') } });
  await queues(cluster, { gpu: 4 });
  const answer = await run(prefix, join(prefix, 'bin/kubectl-berth'), 'queues', '--kubeconfig', cluster.kubeconfig);
  expect(answer).toContain('ClusterQueue main');
});
