import type { Json } from '../harness/api.ts';
import { Dice } from './dice.ts';
import { randomProbe, randomResident } from './random-pod.ts';
import { randomStorage } from './random-storage.ts';
import { GPU, HOST, REGION, TAINT_KEYS, ZONE, ZONES } from './vocabulary.ts';

export const PROBES_PER_SCENARIO = 64;

export interface Scenario {
  seed: number;
  /** Nodes, storage and bound pods. One with `deletionGracePeriodSeconds` is to be left terminating. */
  objects: Json[];
  /** Pods to ask about, each against the same cluster. */
  probes: Json[];
}

export function randomScenario(seed: number): Scenario {
  const dice = new Dice(String(seed));
  const nodes = dice.several(4, 8, (index) => `node-${index}`);
  const storage = randomStorage(dice, nodes);
  const around = { nodes, claims: storage.filter(({ kind }) => kind === 'PersistentVolumeClaim') };
  const objects = [
    ...nodes.map((name) => randomNode(dice, name)),
    ...storage,
    ...dice.several(nodes.length, 3 * nodes.length, (index) => randomResident(dice, `resident-${index}`, around)),
  ];
  const probes = Array.from({ length: PROBES_PER_SCENARIO }, (_, index) => randomProbe(dice, `probe-${index}`, around));
  // Fields drawn as undefined must be absent, as they are in a manifest.
  return JSON.parse(JSON.stringify({ seed, objects, probes }));
}

function randomNode(dice: Dice, name: string): Json {
  const labels = {
    [HOST]: name,
    [ZONE]: dice.maybe(85, () => dice.pick(...ZONES)),
    [REGION]: dice.maybe(60, () => dice.pick('r1', 'r2')),
    rack: dice.maybe(75, () => dice.pick('a', 'b', '')),
    disk: dice.maybe(80, () => dice.pick('ssd', 'ssd', 'hdd')),
    generation: dice.maybe(85, () => dice.pick('1', '2', '3', '04', '10', 'new', '1e1')),
  };
  const taint = (key: string): Json => ({
    key,
    value: dice.pick(undefined, 'a', 'b'),
    effect: dice.pick('NoSchedule', 'NoExecute', 'PreferNoSchedule'),
  });
  const allocatable = {
    cpu: dice.pick('2', '3500m', '4', '6', '16'),
    memory: dice.pick('3Gi', '4G', '6Gi', '32Gi'),
    pods: dice.chance(12) ? dice.pick('2', '3') : '110',
    'ephemeral-storage': dice.maybe(80, () => '10Gi'),
    'hugepages-2Mi': dice.maybe(50, () => '4Mi'),
    [GPU]: dice.maybe(60, () => dice.pick('1', '2', '4')),
  };
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, labels },
    spec: { unschedulable: dice.chance(10), taints: dice.maybe(30, () => dice.some(TAINT_KEYS).map(taint)) },
    status: { capacity: allocatable, allocatable },
  };
}
