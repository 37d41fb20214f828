/** What may be so for a moment, but must not stay so. It shares no code with `src/`. */
import type { Json } from '../harness/api.ts';
import { condition } from '../harness/queues.ts';
import type { Violation } from './observer.ts';
import { cohortOf, flavorOf, isSteered, NODE_SIZE, NODES, nominalQuota, QUEUES, sum } from './site.ts';
import {
  cpus,
  hasEnded,
  holds,
  holdsQuota,
  isDeleting,
  isLive,
  isQueued,
  isRunning,
  isSuspendable,
  isSuspended,
  isUnplaced,
  K,
  queueOf,
  requestOf,
  type World,
} from './world.ts';

export type Unrest = Omit<Violation, 'revision'>;

const JOB_TRACKING = 'batch.kubernetes.io/job-tracking';

const named = (world: World, kind: string, name: string): Json =>
  world.all(kind).find(({ metadata }) => metadata.name === name);
const isWaiting = (workload: Json): boolean =>
  !holdsQuota(workload) && !holds(workload, 'Finished') && !isDeleting(workload);

function policyOf(world: World, queue: string): string | undefined {
  const policies = ['ClusterQueue', 'LocalQueue'].map((kind) => named(world, kind, queue)?.spec.stopPolicy);
  return policies.find((policy) => policy && policy !== 'None');
}

/** Whether a cordon, a pod that runs on no quota or a resize can have taken room that the quota counts on. */
function isCrowded(world: World, flavor: string): boolean {
  const nodes = NODES.filter((node) => flavorOf(node) === flavor);
  const bound = world.all('Pod').filter((pod) => !hasEnded(pod) && nodes.includes(pod.spec.nodeName));
  const counted = world.charged(Object.keys(QUEUES), flavor);
  return (
    nodes.some((node) => named(world, 'Node', node)?.spec.unschedulable) ||
    bound.length > counted.length ||
    sum(bound.map(requestOf)) > (nodes.length - 1) * NODE_SIZE ||
    counted.some((pod) => requestOf(pod) > 2)
  );
}

/** What the ClusterQueue says that it has given out. */
function reserved(world: World, queue: string, flavor: string): number {
  const flavors = named(world, 'ClusterQueue', queue)?.status?.flavorsReservation;
  const resources = flavors?.find(({ name }: Json) => name === flavor)?.resources;
  return cpus(resources?.find(({ name }: Json) => name === 'cpu').total);
}

function* ofPods(world: World, id: string, pods: Json[], workloads: Json[]): Generator<string> {
  for (const pod of pods) {
    const { name } = pod.metadata;
    const flavor = pod.spec.nodeSelector?.pool;
    // On a flavor that is not steered, a pod waits for a node as it would without a queue.
    const mayPend = !pod.spec.schedulingGates && !isSteered(flavor) && isCrowded(world, flavor);
    if (isUnplaced(pod) && !mayPend) yield `its pod ${name} has no node`;
    if (pod.spec.nodeName && !isRunning(pod)) yield `its pod ${name} has not started`;
    if (isQueued(pod) && !workloads.some(isWaiting)) yield `its pod ${name} is gated, and no Workload of it waits`;
    if (!pod.spec.nodeName) continue;
    const [payer, asked] = [world.payerOf(pod), queueOf(world.job(id))];
    // A Deployment's pods queue one by one, so those of its last template stay where they were.
    if (payer !== asked && world.job(id).kind !== 'Deployment') yield `it runs in ${payer}, and asks for ${asked}`;
    if (policyOf(world, payer) === 'HoldAndDrain') yield `it runs in ${payer}, which is drained`;
  }
}

function* ofJob(world: World, id: string, job: Json): Generator<string> {
  const [pods, workloads] = [world.podsOf(id), world.all('Workload', id)];
  yield* ofPods(world, id, pods, workloads);
  const isUp = pods.some(({ spec }) => spec.nodeName);
  if (isUp && !workloads.some(holdsQuota)) yield 'it runs, and has no Workload with quota';
  if (!isSuspendable(job)) return;
  if (isSuspended(job) && pods.length > 0) yield 'it is suspended, and has pods';
  if (isSuspended(job) && !workloads.some(isWaiting)) yield 'it is suspended, and no Workload of it waits';
  if (!isSuspended(job) && !workloads.some(holdsQuota)) yield 'it is not suspended, and has no quota';
}

function* ofWorkload(world: World, workload: Json): Generator<string> {
  const { metadata, spec } = workload;
  const job = world.job(world.idOf(workload));
  if (isDeleting(workload)) yield `Workload ${metadata.name} is being deleted`;
  if (holdsQuota(workload) && !job && !world.all('Pod', world.idOf(workload)).some(isLive))
    yield `Workload ${metadata.name} has quota, and neither job nor pods`;
  if (holdsQuota(workload) && (holds(workload, 'Evicted') || spec.active === false))
    yield `Workload ${metadata.name} is evicted or inactive, and has quota`;
  if (job && isWaiting(workload) && couldStart(world, workload))
    yield `Workload ${metadata.name} waits beside free quota and nodes: ${condition(workload, 'QuotaReserved')?.message}`;
}

/** Whether a flavor has room for all of it, within the nominal quota. */
function couldStart(world: World, workload: Json): boolean {
  const { queueName: queue, podSets, active } = workload.spec;
  const isKeptOut =
    active === false ||
    policyOf(world, queue) ||
    workload.status?.requeueState?.requeueAt ||
    condition(workload, 'QuotaReserved')?.reason === 'OnHold';
  if (isKeptOut) return false;
  const needed = sum(podSets.map(({ count, minCount = count, template }: Json) => minCount * requestOf(template)));
  const free = (queues: string[], flavor: string): number =>
    sum(queues.map((each) => nominalQuota(each, flavor) - reserved(world, each, flavor)));
  return Object.keys(QUEUES[queue]?.flavors ?? {}).some(
    (flavor) => !isCrowded(world, flavor) && needed <= Math.min(free([queue], flavor), free(cohortOf(queue), flavor)),
  );
}

/** A job that has lost no pod, and whose pods all run, would be evicted in the end if it did not count as ready. */
function isTakenForUnready(world: World, id: string, unlucky: ReadonlySet<string>): boolean {
  const pods = world.podsOf(id);
  if (unlucky.has(id) || pods.length === 0 || !pods.every(isRunning)) return false;
  return world.all('Workload', id).some((workload) => holdsQuota(workload) && !holds(workload, 'PodsReady'));
}

function* ofQueues(world: World): Generator<Unrest> {
  for (const [queue, { flavors }] of Object.entries(QUEUES)) {
    for (const flavor of Object.keys(flavors)) {
      const pods = world.charged([queue], flavor);
      const [used, charged] = [sum(pods.map(requestOf)), reserved(world, queue, flavor)];
      const jobs = [...new Set(pods.map((pod) => world.idOf(pod) ?? ''))];
      if (used > charged)
        yield {
          rule: 'uncharged',
          jobs,
          detail: `queue ${queue} runs ${used} on ${flavor}, and is charged ${charged}`,
        };
    }
  }
}

/** `unlucky` has the jobs that have lost a pod, whose replacement can wait for its controller's back-off. */
export function unrestOf(world: World, unlucky: ReadonlySet<string> = new Set()): Unrest[] {
  const found: Unrest[] = [...ofQueues(world)];
  const strand = (id: string, what: string): unknown =>
    found.push({ rule: 'stranded', jobs: [id], detail: `${id}: ${what}` });
  for (const [id, job] of new Map(world.jobs.map((each) => [world.idOf(each) ?? '', each]))) {
    for (const what of ofJob(world, id, job)) strand(id, what);
    if (isTakenForUnready(world, id, unlucky))
      found.push({ rule: 'eviction', jobs: [id], detail: `${id}: its pods all run, and it does not count as ready` });
  }
  for (const workload of world.all('Workload')) {
    for (const what of ofWorkload(world, workload)) strand(world.idOf(workload) ?? workload.metadata.name, what);
  }
  for (const pod of world.all('Pod')) {
    const id = world.idOf(pod);
    // A pod of a group is kept until it is replaced, and one that has succeeded until the group has.
    const isKept = pod.metadata.labels?.[`${K}/pod-group-name`] && pod.status.phase === 'Succeeded' && world.job(id);
    // While the Job controller backs off after a failure, it can leave its finalizer on the pods that failed.
    const isUncounted = hasEnded(pod) && `${pod.metadata.finalizers}` === JOB_TRACKING && unlucky.has(id ?? '');
    if (id && isDeleting(pod) && !isKept && !isUncounted) strand(id, `its pod ${pod.metadata.name} is terminating`);
    if (id && isLive(pod) && world.isDoomed(pod)) strand(id, `its pod ${pod.metadata.name} has outlived its owner`);
  }
  return found;
}

/** Once every job has been deleted. */
export function leftoversOf(world: World): Unrest[] {
  const objects = [...world.all('Pod'), ...world.all('Workload')].map((it): Unrest => {
    const id = world.idOf(it);
    return { rule: 'stranded', jobs: id ? [id] : [], detail: `${it.kind} ${it.metadata.name} is left` };
  });
  const quotas = Object.entries(QUEUES).flatMap(([queue, { flavors }]) =>
    Object.keys(flavors)
      .filter((flavor) => reserved(world, queue, flavor) > 0)
      .map(
        (flavor): Unrest => ({ rule: 'stranded', jobs: [], detail: `queue ${queue} is still charged on ${flavor}` }),
      ),
  );
  return [...objects, ...quotas];
}
