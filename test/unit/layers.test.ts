import { globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const SOURCE = join(import.meta.dirname, '../../src');

/** Each may import only itself and those before it. The table in docs/architecture.md has the same order. */
const PURE = [
  'api',
  ...['model', 'ledger', 'filters', 'pools', 'placement', 'engine', 'slots', 'library', 'index.ts'].map(
    (part) => `fit/${part}`,
  ),
  'jobs',
  ...[
    'quota',
    'catalog',
    'headroom',
    'requests',
    'queues',
    'state',
    'preemption',
    'flavors',
    'scheduler',
    'core',
    'index.ts',
  ].map((part) => `admission/${part}`),
  'lifecycle',
  'sim',
  'reports',
];
const LAYERS = [...PURE, 'kube', 'webhooks', 'watch', 'metrics', 'controllers', 'cli'];

const files = globSync('**/*.ts', { cwd: SOURCE }).sort();
const textOf = (file) => readFileSync(join(SOURCE, file), 'utf8');
const layerOf = (file) => LAYERS.findIndex((layer) => file === layer || file.startsWith(`${layer}/`));
const isPure = (file) => layerOf(file) < PURE.length;
const imports = files.flatMap((from) =>
  [...textOf(from).matchAll(/(?:from |import\(|import )'([^']+)'/g)].map(([, path]) => ({
    from,
    to: path.startsWith('.') ? join(dirname(from), path) : path,
    isOwn: path.startsWith('.'),
  })),
);
const listed = (isWrong) => imports.filter(isWrong).map(({ from, to }) => `${from} imports ${to}`);

test('every file belongs to a layer, and every layer has files', () => {
  expect(files.filter((file) => layerOf(file) < 0)).toEqual([]);
  expect(LAYERS.filter((_, layer) => !imports.some(({ from }) => layerOf(from) === layer))).toEqual([]);
});

test('no file imports from a later layer', () => {
  expect(listed(({ from, to, isOwn }) => isOwn && layerOf(to) > layerOf(from))).toEqual([]);
});

test('only the read model looks inside admission/', () => {
  const isInner = (file) => file.startsWith('admission/') && file !== 'admission/index.ts';
  expect(listed(({ from, to }) => isInner(to) && !/^(admission|reports)\//.test(from))).toEqual([]);
});

test('the pure layers do no I/O, and read neither a clock nor a random number', () => {
  const pureModules = ['node:util', 'node:crypto', 'node:tls'];
  expect(listed(({ from, to }) => isPure(from) && to.startsWith('node:') && !pureModules.includes(to))).toEqual([]);
  const impure =
    /Date\.now|new Date\(\)|performance\.|Math\.random|set(Timeout|Interval|Immediate)|\bprocess\.|fetch\(/;
  expect(files.filter((file) => isPure(file) && impure.test(textOf(file)))).toEqual([]);
});
