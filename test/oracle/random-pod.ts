import type { Json } from '../harness/api.ts';
import type { Dice } from './dice.ts';
import { APPS, GPU, HOST, NAMESPACES, TAINT_KEYS, ZONE, ZONES } from './vocabulary.ts';

export interface Surroundings {
  nodes: string[];
  claims: Json[];
}

const TOPOLOGY_KEYS = [HOST, ZONE, 'rack'];

/** A pod to be scheduled. Each feature is rare enough for the later filters to be reached. */
export function randomProbe(dice: Dice, name: string, around: Surroundings): Json {
  const pod = randomPod(dice, name, around);
  Object.assign(pod.spec, {
    nodeSelector: dice.maybe(8, () => dice.pick<Json>({ disk: 'ssd' }, { [ZONE]: dice.pick(...ZONES) }, { rack: '' })),
    tolerations: dice.maybe(60, () => dice.several(1, 3, () => toleration(dice))),
    topologySpreadConstraints: dice.maybe(30, () => dice.some(TOPOLOGY_KEYS).map((key) => spread(dice, key))),
    affinity: {
      nodeAffinity: dice.maybe(22, () =>
        required({ nodeSelectorTerms: dice.several(1, 2, () => nodeTerm(dice, around.nodes)) }),
      ),
      podAffinity: dice.maybe(15, () => podTerms(dice)),
      podAntiAffinity: dice.maybe(15, () => podTerms(dice)),
    },
  });
  return pod;
}

/** A pod that is created bound, whether or not it fits: nodes may be overcommitted. */
export function randomResident(dice: Dice, name: string, around: Surroundings): Json {
  const pod = randomPod(dice, name, around);
  Object.assign(pod.spec, {
    nodeName: dice.pick(...around.nodes),
    affinity: {
      podAntiAffinity: dice.maybe(12, () => podTerms(dice)),
      podAffinity: dice.maybe(8, () => podTerms(dice)),
    },
  });
  if (dice.chance(12)) pod.metadata.deletionGracePeriodSeconds = 3600;
  else if (dice.chance(8)) pod.status = { phase: dice.pick('Succeeded', 'Failed') };
  else if (dice.chance(10)) pod.status = resizing(dice);
  return pod;
}

function randomPod(dice: Dice, name: string, { claims }: Surroundings): Json {
  const namespace = dice.pick('red', 'red', ...NAMESPACES);
  const hostNetwork = dice.chance(10);
  const containers = dice.several(1, 2, (index) => container(dice, `main-${index}`));
  const initContainers = dice.maybe(30, () =>
    dice.several(1, 3, (index) => ({
      ...container(dice, `init-${index}`),
      restartPolicy: dice.maybe(50, () => 'Always'),
    })),
  );
  if (hostNetwork || dice.chance(25)) {
    dice.pick(...containers, ...(initContainers ?? [])).ports = dice
      .some([80, 443])
      .map((number) => port(dice, number, hostNetwork));
  }
  const own = claims.filter(({ metadata }) => metadata.namespace === namespace).map(({ metadata }) => metadata.name);
  const labels = { app: dice.maybe(90, () => dice.pick(...APPS)), rev: dice.maybe(70, () => dice.pick('1', '2')) };
  const spec = {
    hostNetwork,
    containers,
    initContainers,
    resources: dice.maybe(10, () => podLevelResources(dice)),
    runtimeClassName: dice.maybe(12, () => dice.pick('heavy', 'heavy', 'placed')),
    volumes: volumes(dice, own),
  };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace, labels }, spec };
}

function container(dice: Dice, name: string): Json {
  const resources: Json = { requests: {}, limits: {} };
  const ask = (percent: number, resource: string, ...amounts: string[]): void => {
    if (dice.chance(percent)) resources[dice.pick('requests', 'requests', 'limits')][resource] = dice.pick(...amounts);
  };
  ask(50, 'cpu', '0', '250m', '500m', '0.5', '1', '499500u');
  ask(35, 'memory', '0', '256Mi', '0.5Gi', '1Gi', '1G');
  ask(6, 'ephemeral-storage', '1Gi', '6Gi');
  if (dice.chance(7)) resources.limits[GPU] = dice.pick('0', '1', '2');
  if (dice.chance(3)) Object.assign(resources.limits, { 'hugepages-2Mi': dice.pick('2Mi', '4Mi'), cpu: '1' });
  return { name, image: 'app', resources };
}

function podLevelResources(dice: Dice): Json {
  const amounts = (): Json =>
    dice.pick<Json>({ cpu: dice.pick('2', '3') }, { memory: '4Gi' }, { cpu: '3', memory: '3Gi' });
  return dice.pick<Json>({ requests: amounts() }, { limits: amounts() }, { requests: { cpu: '2' }, limits: amounts() });
}

function resizing(dice: Dice): Json {
  const requests = { cpu: dice.pick('100m', '2') };
  const state = { running: {} };
  return {
    phase: 'Running',
    conditions: dice.maybe(60, () => [
      { type: 'PodResizePending', status: 'True', reason: dice.pick('Infeasible', 'Deferred') },
    ]),
    containerStatuses: [{ name: 'main-0', image: 'app', state, resources: { requests }, allocatedResources: requests }],
  };
}

function port(dice: Dice, number: number, hostNetwork: boolean): Json {
  return {
    containerPort: number,
    hostPort: dice.maybe(hostNetwork ? 30 : 85, () => number),
    protocol: dice.pick(undefined, undefined, 'TCP', 'UDP'),
    hostIP: dice.pick(undefined, '0.0.0.0', '192.0.2.1', '192.0.2.2'),
  };
}

function volumes(dice: Dice, claims: string[]): Json[] {
  const names = claims.length > 0 && dice.chance(45) ? dice.some(claims) : [];
  if (dice.chance(1)) names.push('missing');
  const sources: Json[] = names.map((claimName) => ({ persistentVolumeClaim: { claimName } }));
  if (dice.chance(20)) sources.push(inlineDisk(dice));
  return sources.map((source, index) => ({ name: `volume-${index}`, ...source }));
}

function inlineDisk(dice: Dice): Json {
  const readOnly = dice.chance(50);
  const disk = dice.pick('one', 'one', 'two');
  return dice.pick<Json>(
    { gcePersistentDisk: { pdName: disk, readOnly } },
    { awsElasticBlockStore: { volumeID: disk, readOnly } },
    { iscsi: { targetPortal: '192.0.2.9', iqn: `iqn.2001-04.com.example:${disk}`, lun: dice.pick(0, 1), readOnly } },
    { rbd: { monitors: dice.some(['m1', 'm2']), image: disk, pool: dice.pick(undefined, 'rbd', 'other'), readOnly } },
  );
}

function toleration(dice: Dice): Json {
  const effect = dice.pick(undefined, undefined, 'NoSchedule', 'NoExecute');
  const key = dice.pick(...TAINT_KEYS, 'node.kubernetes.io/unschedulable');
  return dice.pick<Json>(
    { operator: 'Exists', effect },
    { key, operator: 'Exists', effect },
    { key, operator: dice.pick(undefined, 'Equal'), value: dice.pick(undefined, 'a', 'b'), effect },
    { key, operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 0 },
  );
}

function required(value: Json): Json {
  return { requiredDuringSchedulingIgnoredDuringExecution: value };
}

function nodeTerm(dice: Dice, nodes: string[]): Json {
  const field = (): Json => ({
    key: 'metadata.name',
    operator: dice.pick('In', 'In', 'NotIn'),
    values: [dice.pick(...nodes)],
  });
  const expression = (): Json =>
    dice.pick<Json>(
      { key: ZONE, operator: dice.pick('In', 'NotIn'), values: dice.some(ZONES) },
      { key: dice.pick('disk', 'rack'), operator: dice.pick('Exists', 'DoesNotExist') },
      { key: 'generation', operator: dice.pick('Gt', 'Lt'), values: [dice.pick('2', '3', '03', '9', '2.5')] },
    );
  return {
    matchExpressions: dice.maybe(80, () => dice.several(1, 2, expression)),
    matchFields: dice.maybe(30, () => dice.several(1, 2, field)),
  };
}

function podSelector(dice: Dice): Json {
  if (dice.chance(12)) return dice.pick(undefined, {});
  if (dice.chance(60)) return { matchLabels: { app: dice.pick(...APPS) } };
  const expression = dice.pick<Json>(
    { operator: dice.pick('In', 'NotIn'), values: dice.some(APPS) },
    { operator: dice.pick('Exists', 'DoesNotExist') },
  );
  return { matchExpressions: [{ key: 'app', ...expression }] };
}

function podTerms(dice: Dice): Json {
  const term = (): Json => {
    const labelSelector = podSelector(dice);
    return {
      topologyKey: dice.pick(HOST, ...TOPOLOGY_KEYS),
      labelSelector,
      namespaces: dice.maybe(25, () => dice.some(NAMESPACES)),
      namespaceSelector: dice.maybe(30, () => dice.pick<Json>({}, { matchLabels: { team: dice.pick('x', 'y') } })),
      ...(labelSelector && dice.maybe(30, () => ({ [dice.pick('matchLabelKeys', 'mismatchLabelKeys')]: ['rev'] }))),
    };
  };
  return required(dice.several(1, dice.pick(1, 2), term));
}

function spread(dice: Dice, topologyKey: string): Json {
  const labelSelector = podSelector(dice);
  const hard = dice.chance(90);
  return {
    topologyKey,
    labelSelector,
    maxSkew: dice.pick(1, 1, 1, 2),
    whenUnsatisfiable: hard ? 'DoNotSchedule' : 'ScheduleAnyway',
    minDomains: hard ? dice.maybe(30, () => dice.between(1, 6)) : undefined,
    nodeAffinityPolicy: dice.pick(undefined, 'Honor', 'Ignore'),
    nodeTaintsPolicy: dice.pick(undefined, 'Honor', 'Ignore'),
    matchLabelKeys: labelSelector && dice.maybe(25, () => ['rev']),
  };
}
