import { expect, test } from 'vitest';
import { schedulingView } from '../../../src/api/scheduling-view.ts';
import { FitChecker } from '../../../src/fit/index.ts';
import { node, pod } from '../../harness/builders.ts';

test.each([
  ['Gt', '900', '950', 'Fits'],
  ['Gt', '950', '950', 'Never'],
  ['Lt', '1000', '950', 'Fits'],
  ['Lt', '900', '950', 'Never'],
  ['Gt', '-2', '-1', 'Fits'],
  ['Gt', '9007199254740992', '9007199254740993', 'Fits'],
  ['Gt', '1', '9223372036854775808', 'Never'],
  ['Gt', '900', '0950', 'Never'],
  ['Lt', '900', 'gold', 'Never'],
  ['Lt', '900', undefined, 'Never'],
])('a toleration %s %s, on a node whose taint has the value %s: %s', (operator, value, ofTaint, kind) => {
  const nodes = [node({ taints: [{ key: 'sla', value: ofTaint, effect: 'NoSchedule' }] })];
  const template = pod({ tolerations: [{ key: 'sla', operator, value }] });
  expect(new FitChecker({ nodes }).checkGang([{ template }]).kind).toBe(kind);
});

const restarting = (action) => ({ container: { restartPolicyRules: [{ action }] } });

test.each([
  [restarting('RestartAllContainers'), /declares the feature RestartAllContainersOnContainerExits/],
  [{ spec: { hostNetwork: true, hostUsers: false } }, /declares the feature UserNamespacesHostNetworkSupport/],
  [{ spec: { schedulingGroup: { podGroupName: 'g' } } }, /as a group/],
  [{ spec: { workloadRef: { name: 'w', podGroup: 'g' } } }, /as a group/],
])('a pod with %j is Unknown where there is room, and refused where there is none', (options, reason) => {
  const fit = new FitChecker({ nodes: [node({ cpu: 2 })] });
  const check = (cpu) => fit.checkGang([{ template: { spec: schedulingView(pod({ cpu, ...options }).spec) } }]);
  expect(check(1)).toMatchObject({ kind: 'Unknown', reason: expect.stringMatching(reason) });
  expect(check(3).kind).toBe('Never');
});

test.each([restarting('Restart'), { spec: { hostUsers: false } }])('a pod with %j needs no feature', (options) => {
  expect(new FitChecker({ nodes: [node()] }).checkGang([{ template: pod(options) }]).kind).toBe('Fits');
});
