import { execFileSync, spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import {
  describeVerdict,
  FitChecker,
  NodeNotFoundError,
  PodNotFoundError,
  PredicateError,
} from '../../../src/fit/index.ts';
import { node, pod } from '../../harness/builders.ts';

const checker = () =>
  new FitChecker({
    nodes: [node({ name: 'a', cpu: 4 }), node({ name: 'b', taints: [{ key: 'k', effect: 'NoSchedule' }] })],
    pods: [pod({ name: 'running', node: 'a', cpu: 3 }), pod({ name: 'small', cpu: 1 }), pod({ name: 'large', cpu: 2 })],
  });

test('an unknown pod, an unknown node and a failed predicate are distinct errors, in that order', () => {
  expect(checker().checkPodOnNode('default/nobody', 'nowhere')).toBeInstanceOf(PodNotFoundError);
  expect(checker().checkPodOnNode('default/small', 'nowhere')).toBeInstanceOf(NodeNotFoundError);
  expect(checker().checkPodOnNode('default/small', 'b')).toBeInstanceOf(PredicateError);
  expect(checker().checkPodOnNode('large', 'a')).toMatchObject({
    predicate: 'NodeResourcesFit',
    causes: ['insufficient cpu'],
  });
  expect(checker().checkPodOnNode('default/small', 'a')).toBeUndefined();
});

test('a bound pod is not in its own way, and leaves room when it is deleted', () => {
  const fit = checker();
  expect(fit.checkPodOnNode('running', 'a')).toBeUndefined();
  fit.deletePod('running');
  expect(fit.checkPodOnNode('large', 'a')).toBeUndefined();
  fit.deleteNode('a');
  expect(fit.checkPodOnNode('large', 'a')).toBeInstanceOf(NodeNotFoundError);
});

test("a manifest's limits count as requests", () => {
  const fit = checker();
  fit.setPod(pod({ name: 'limited', container: { resources: { limits: { cpu: 2 } } } }));
  expect(fit.checkPodOnNode('limited', 'a')?.predicate).toBe('NodeResourcesFit');
});

test('extended resources are tolerated only when the cluster is said to arrange that', () => {
  const fit = new FitChecker({ nodes: [node({ gpu: 1, taints: [{ key: 'example.com/gpu', effect: 'NoSchedule' }] })] });
  const gang = [{ template: pod({ gpu: 1 }) }];
  expect([fit.checkGang(gang).kind, fit.checkGang(gang, { toleratesExtendedResources: true }).kind]).toEqual([
    'Never',
    'Fits',
  ]);
});

test('bad input is refused by name, and changes nothing', () => {
  const fit = checker();
  expect(() => fit.setNode({ metadata: {} })).toThrow('a Node has no metadata.name');
  expect(() => fit.setPod(pod({ name: 'running', node: 'a', cpu: 'lots' }))).toThrow('"lots" is not a quantity');
  expect(() => fit.setStorage({ kind: 'Secret', metadata: { name: 's' } })).toThrow('not Secret');
  expect(fit.checkPodOnNode('large', 'a')?.predicate).toBe('NodeResourcesFit');
});

test('a message stays short on 5,000 nodes that refuse for many reasons', () => {
  const nodes = Array.from({ length: 5000 }, (_, i) =>
    node({
      name: `n${i}`,
      unschedulable: i % 5 === 0,
      taints: i % 5 === 1 ? [{ key: `k${i}`, effect: 'NoSchedule' }] : [],
    }),
  );
  expect(describeVerdict(new FitChecker({ nodes }).checkGang([{ template: pod({ gpu: 1 }) }]))).toBe(
    '0/5000 nodes fit pod set "main": 4000 NodeResourcesFit (insufficient example.com/gpu), ' +
      '1000 TaintToleration; no node is large enough, even when empty',
  );
});

test('it loads no package', () => {
  const script = `
    import { registerHooks } from 'node:module';
    registerHooks({ resolve: (name, context, next) => (name.startsWith('.') || console.log(name), next(name, context)) });
    console.log(typeof (await import('./src/fit/index.ts')).FitChecker);`;
  expect(execFileSync(process.execPath, ['--input-type=module', '-e', script], { encoding: 'utf8' })).toBe(
    'function\n',
  );
});

test('a RuntimeClass that was not given leaves the verdict open, unless no class could help', () => {
  const check = (cpu, defaults) =>
    checker().checkGang([{ template: pod({ cpu, podSpec: { runtimeClassName: 'vm' } }) }], defaults).kind;
  expect([check(1), check(2), check(10_000)]).toEqual(['Unknown', 'Unknown', 'Never']);
  expect(check(1, { runtimeClass: { metadata: { name: 'vm' } } })).toBe('Fits');
});

test("its types take literals and a client library's objects under --strict", () => {
  const flags =
    '--ignoreConfig --noEmit --strict --skipLibCheck --allowImportingTsExtensions --module nodenext --target esnext';
  const { status, stdout } = spawnSync(
    'node_modules/.bin/tsc',
    [...flags.split(' '), 'test/unit/fit/library-usage.ts'],
    { encoding: 'utf8' },
  );
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
}, 60_000);

test('a term that the caller changes in place is read anew', () => {
  const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'a' } } };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  const template = { metadata: { name: 'p' }, spec: { containers: [], affinity } };
  const checker = new FitChecker({ nodes: [node({ name: 'n' })], pods: [pod({ node: 'n', podLabels: { app: 'a' } })] });
  const ask = () => {
    checker.setPod(template);
    return [checker.checkGang([{ template }]).kind, checker.checkPodOnNode('p', 'n')?.name];
  };
  expect(ask()).toEqual(['NotNow', 'PredicateError']);
  term.labelSelector = { matchLabels: { app: 'b' } };
  expect(ask()).toEqual(['Fits', undefined]);
});
