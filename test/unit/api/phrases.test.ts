import { expect, test } from 'vitest';
import * as phrases from '../../../src/api/phrases.ts';

const inUse = phrases.quotaInUse('cpu', 'spot', '2');
const tooSmall = phrases.quotaTooSmall('cpu', 'spot', '9', '8');
const ours = (...causes: string[]): string => phrases.noFlavorFor('main', causes.join(', '));
const kueues = (...causes: string[]): string => `couldn't assign flavors to pod set main: ${causes.join(', ')}`;

test('a preemption has the format that the tools of Kueue read, and is read back', () => {
  const preemptor = { uid: 'u-1', jobUid: undefined, path: ['org', 'a'] };
  const message = phrases.preemptedFor(preemptor, 'InCohortReclamation', ['org', 'b']);
  expect(message).toBe(
    'Preempted to accommodate a workload (UID: u-1, JobUID: UNKNOWN) due to reclamation within the cohort; preemptor path: /org/a; preemptee path: /org/b',
  );
  expect(phrases.preemptionIn(message)).toEqual({
    uid: 'u-1',
    why: 'reclamation within the cohort',
    clusterQueue: 'a',
  });
});

test('a message that only quotes a preemption names no preemptor', () => {
  const quoted = 'AdmissionCheck x asked for a retry: Preempted to accommodate a workload (UID: u-1, JobUID: j)';
  expect([phrases.preemptionIn(quoted), phrases.preemptionIn(undefined)]).toEqual([undefined, undefined]);
});

test.each([
  [phrases.pastEviction('Too slow; twice', '2026-01-01T00:00:00Z'), '2026-01-01T00:00:00Z'],
  ['Previously: Too slow; twice; at 2026-01-01T00:00:00Z', '2026-01-01T00:00:00Z'],
  ['Previously: Too slow; twice', undefined],
])('a past eviction is read from "%s"', (text, at) => {
  expect(phrases.pastEvictionIn(text)).toEqual({ message: 'Too slow; twice', at });
});

test('a deactivation gives back its cause', () => {
  const causes = ['out of time', undefined].map((cause) => phrases.deactivationCauseIn(phrases.deactivated(cause)));
  expect(causes).toEqual(['out of time', '']);
});

const MEANINGS = {
  namesNoQueue: phrases.namesNoQueue,
  findsNoFlavor: phrases.findsNoFlavor,
  lacksQuota: phrases.lacksQuota,
  isHopeless: phrases.isHopeless,
  awaitsVictims: phrases.awaitsVictims,
  isBehindHead: phrases.isBehindHead,
  awaitsNodesInService: phrases.awaitsNodesInService,
};

test.each<[string, (keyof typeof MEANINGS)[]]>([
  [phrases.missingQueue('LocalQueue', 'a'), ['namesNoQueue']],
  [phrases.unnamedQueue('queue-name'), ['namesNoQueue']],
  [phrases.inactiveQueue('ClusterQueue', 'a'), []],
  [ours(inUse, tooSmall), ['findsNoFlavor', 'lacksQuota']],
  [kueues(inUse, tooSmall), ['findsNoFlavor', 'lacksQuota']],
  [ours(phrases.QUOTA_WITHHELD), ['findsNoFlavor', 'lacksQuota']],
  [ours(tooSmall, phrases.affinityMismatch('b')), ['findsNoFlavor', 'isHopeless']],
  [kueues(phrases.uncoveredResource('gpu'), phrases.untoleratedTaint('a=b', 'c')), ['findsNoFlavor', 'isHopeless']],
  [ours(phrases.quotaInUse('cpu', 'preemptible', '1')), ['findsNoFlavor', 'lacksQuota']],
  [`${phrases.NAMESPACE_NOT_SELECTED}; it has none`, ['isHopeless']],
  [`too many pods${phrases.HOPELESS}`, ['isHopeless']],
  [phrases.AWAITING_VICTIMS, ['awaitsVictims']],
  ['Pending the preemption of other workloads; the quota and room are kept', ['awaitsVictims']],
  [`${kueues(inUse)}. Pending the preemption of 1 workload(s)`, ['findsNoFlavor', 'lacksQuota', 'awaitsVictims']],
  [phrases.behindHead('a'), ['isBehindHead']],
  [`only 4 of its 6 pods; ${phrases.needsNodesInService('4 are cordoned')}`, ['awaitsNodesInService']],
])('"%s" means %j', (message, meanings) => {
  expect(Object.entries(MEANINGS).flatMap(([meaning, holds]) => (holds(message) ? meaning : []))).toEqual(meanings);
});

test('a ResourceQuota is named only where it leads the message', () => {
  const message = phrases.overResourceQuota('team', 'has 1 cpu left');
  expect([message, ours(message)].map(phrases.resourceQuotaIn)).toEqual(['ResourceQuota team', undefined]);
});
