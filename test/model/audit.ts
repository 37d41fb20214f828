/** What must hold of a world, worked out from its objects with arithmetic of its own. */
import { expect } from 'vitest';
import { podsIn } from '../../src/admission/queues/pending-reservations.ts';
import { isLeaving } from '../../src/admission/queues/workload-info.ts';
import type { Decision } from '../../src/admission/scheduler/decision.ts';
import { refresh } from '../../src/admission/state/refresh.ts';
import { amountOf, amountsOf } from '../../src/api/quantity.ts';
import type { Json } from '../harness/api.ts';
import { GPU } from '../harness/builders.ts';
import { World } from './world.ts';

const RESOURCES = ['cpu', GPU];

/** Quota held by a queue in a flavor. */
type Charge = { queue: string; pair: string; amount: number };

function chargesOf(queue: string, usage: Map<string, number>): Charge[] {
  return [...usage].map(([pair, amount]) => ({ queue, pair, amount }));
}

function chargesIn(admission: Json): Charge[] {
  return admission.podSetAssignments.flatMap(({ flavors = {}, resourceUsage = {} }: Json) =>
    Object.entries<Json>(resourceUsage).map(([resource, quantity]) => ({
      queue: admission.clusterQueue,
      pair: `${flavors[resource]}/${resource}`,
      amount: amountOf(resource, quantity),
    })),
  );
}

/** The subtree quota and usage of every queue and cohort in one pair. */
function accounts(world: World, charges: Charge[], pair: string): Json[] {
  const members = [...world.all('Cohort'), ...world.all('ClusterQueue')];
  const [flavor, resource] = [pair.slice(0, pair.indexOf('/')), pair.slice(pair.indexOf('/') + 1)];
  const found: Json[] = [];
  const visit = ({ kind, metadata: { name }, spec }: Json): Json => {
    const own = spec.resourceGroups?.[0].flavors
      .find((f: Json) => f.name === flavor)
      ?.resources.find((r: Json) => r.name === resource);
    const read = (field: string, absent: number): number =>
      own?.[field] === undefined ? absent : amountOf(resource, own[field]);
    const under =
      kind === 'Cohort' ? members.filter((m) => (m.spec.cohortName ?? m.spec.parentName) === name).map(visit) : [];
    const mine = charges.filter((charge) => kind === 'ClusterQueue' && charge.queue === name && charge.pair === pair);
    const quota = under.reduce((sum, child) => sum + child.quota - child.kept, read('nominalQuota', 0));
    const used = under.reduce(
      (sum, child) => sum + Math.max(0, child.used - child.kept),
      mine.reduce((sum, c) => sum + c.amount, 0),
    );
    const most = quota + ((spec.cohortName ?? spec.parentName) ? read('borrowingLimit', Infinity) : 0);
    const account = {
      name,
      parent: spec.cohortName ?? spec.parentName,
      quota,
      used,
      most,
      kept: Math.max(0, quota - read('lendingLimit', Infinity)),
    };
    found.push(account);
    return account;
  };
  for (const root of members.filter(({ spec }) => !(spec.cohortName ?? spec.parentName))) visit(root);
  return found;
}

function overdrafts(world: World, charges: Charge[], pairs = charges.map(({ pair }) => pair)): string[] {
  return [...new Set(pairs)].flatMap((pair) =>
    accounts(world, charges, pair)
      .filter(({ used, most }) => used > most)
      .map(({ name }) => `${name} in ${pair}`),
  );
}

function borrows(world: World, charges: Charge[], queue: string, pairs: string[]): boolean {
  return pairs.some((pair) =>
    accounts(world, charges, pair).some(({ name, used, quota }) => name === queue && used > quota),
  );
}

/** From the queue up to its root. */
function ancestry(world: World, name: string | undefined, kind = 'ClusterQueue'): string[] {
  const spec = world.objects.get(`${kind}/${name}`)?.spec;
  return name ? [name, ...ancestry(world, spec?.cohortName ?? spec?.parentName, 'Cohort')] : [];
}

/** The shares of the two sides of the fork between two queues. */
function sharesOf(world: World, charges: Charge[], ...queues: [string, string]): number[] {
  const lines = queues.map((queue) => ancestry(world, queue));
  const pairs = world.all('ResourceFlavor').flatMap(({ metadata }) => RESOURCES.map((r) => `${metadata.name}/${r}`));
  const books = pairs.map((pair) => ({ pair, all: accounts(world, charges, pair) }));
  const find = (all: Json[], name: string): Json => all.find((account) => account.name === name);
  const ceiling = (all: Json[], { parent, kept, most }: Json): number =>
    parent ? Math.min(most, kept + ceiling(all, find(all, parent))) : most;
  return lines.map((line, side) => {
    const name = line.findLast((each) => !lines[1 - side]?.includes(each)) as string;
    const ratios = RESOURCES.map((resource) => {
      let [borrowed, lendable] = [0, 0];
      for (const { all } of books.filter(({ pair }) => pair.endsWith(`/${resource}`))) {
        const { used, quota, parent } = find(all, name);
        borrowed += Math.max(0, used - quota);
        lendable += ceiling(all, find(all, parent));
      }
      return lendable ? (1000 * borrowed) / lendable : 0;
    });
    const weight = Number(world.objects.get(`ClusterQueue/${name}`)?.spec.fairSharing?.weight ?? 1);
    return weight === 0 ? Math.max(...ratios) * 1e200 : Math.max(...ratios) / weight;
  });
}

/** Neither what is written nor what is assumed passes a limit, and no node holds more than it has. */
export function auditLimits(world: World): void {
  const written = world.all('Workload').flatMap(({ status }) => (status?.admission ? chargesIn(status.admission) : []));
  const held = [...world.state.workloads.values()].flatMap(({ reservation }) =>
    reservation ? chargesIn(reservation.admission) : [],
  );
  expect([overdrafts(world, written), overdrafts(world, held)]).toEqual([[], []]);
  for (const { metadata, status } of world.all('Node')) {
    const pods = world.all('Pod').filter(({ spec }) => spec.nodeName === metadata.name);
    const promised = [...(world.state.occupancy.engine.ledger.node(metadata.name)?.occupants ?? [])];
    for (const [resource, quantity] of Object.entries<Json>(status.allocatable)) {
      const asked = (pod: Json): number =>
        amountOf(resource, pod.spec.containers[0].resources.requests?.[resource] ?? 0);
      const sums = [pods.map(asked), promised.map(({ shape, pods = 1 }) => pods * (shape.requests.get(resource) ?? 0))];
      for (const amounts of sums)
        expect(amounts.reduce((a, b) => a + b, 0)).toBeLessThanOrEqual(amountOf(resource, quantity));
    }
  }
}

/** Every victim is allowed by the preemptor's policy, together they are enough, and none could have stayed. */
export function auditPreemption(world: World, key: string, victims: readonly string[]): void {
  const { workloads, pendingReservations, occupancy } = world.state;
  const preemptor: Json = workloads.get(key);
  const own: Json = pendingReservations.of(preemptor.eqClass);
  const wanted = chargesOf(own.queue.name, own.usage);
  const pairs = wanted.map(({ pair }) => pair);
  const isGone = (other: string, staying: readonly string[]): boolean => {
    const info = workloads.get(other);
    return !staying.includes(other) && (!info?.reservation || isLeaving(info));
  };
  const charges = (staying: readonly string[]): Charge[] => [
    ...[...workloads.values()].flatMap((e) =>
      e.reservation && !isGone(e.key, staying) ? chargesIn(e.reservation.admission) : [],
    ),
    ...[...pendingReservations.nominations].flatMap((pendingReservation) =>
      pendingReservation === own ? [] : chargesOf(pendingReservation.queue.name, pendingReservation.usage),
    ),
  ];
  const ofHolds = new Set([...pendingReservations.holds.values()].flatMap(({ room }) => room));
  const hasRoom = (staying: readonly string[], countsHolds: boolean): boolean => {
    const sets = Map.groupBy<Json, Json>(podsIn(own.room), ({ shape }) => shape);
    const nodes = occupancy.engine.ledger.nodes
      .filter(({ present }) => present)
      .map((node) => {
        const free = new Map(node.allocatable);
        for (const occupant of node.occupants) {
          const isOut =
            own.room.includes(occupant) ||
            (!countsHolds && ofHolds.has(occupant)) ||
            (occupant.workload && isGone(occupant.workload, staying));
          for (const [r, amount] of isOut ? [] : occupant.shape.requests)
            free.set(r, (free.get(r) ?? 0) - amount * (occupant.pods ?? 1));
        }
        return { labels: node.labels, free };
      });
    const place = ([shape, ...rest]: Json[]): boolean =>
      !shape ||
      nodes.some(({ labels, free }) => {
        const requests: [string, number][] = [...shape.requests];
        const isSelected = Object.entries(shape.spec.nodeSelector ?? {}).every(([k, v]) => labels[k] === v);
        if (!isSelected || requests.some(([r, amount]) => (free.get(r) ?? 0) < amount)) return false;
        for (const [r, amount] of requests) free.set(r, (free.get(r) ?? 0) - amount);
        const fits = place(rest);
        for (const [r, amount] of requests) free.set(r, (free.get(r) ?? 0) + amount);
        return fits;
      });
    return place([...sets].flatMap(([shape, pods]) => pods.map(() => shape)));
  };
  const hasQuota = (staying: readonly string[]): boolean =>
    overdrafts(world, [...charges(staying), ...wanted], pairs).length === 0;

  expect({ quota: hasQuota([]), room: hasRoom([], false) }).toEqual({ quota: true, room: true });
  const { withinClusterQueue, reclaimWithinCohort } = own.queue.spec.preemption;
  const reasons = victims.map((victim) => workloads.get(victim)?.eviction?.preemption?.reason);
  for (const victim of victims) {
    const { priority, queuedAt, reservation }: Json = workloads.get(victim);
    const policy = reservation.queue === own.queue ? withinClusterQueue : reclaimWithinCohort;
    const isNewerPeer =
      policy === 'LowerOrNewerEqualPriority' && priority === preemptor.priority && queuedAt > preemptor.queuedAt;
    expect(
      policy === 'Any' || isNewerPeer || (policy !== 'Never' && priority < preemptor.priority),
      `${victim} by policy`,
    ).toBe(true);
    if (reservation.queue !== own.queue) {
      expect(
        borrows(world, charges(victims), reservation.queue.name, [...pairs, ...reservation.usage.keys()]),
        `${victim} borrows`,
      ).toBe(true);
    }
    if (reasons[victims.indexOf(victim)] === 'InCohortFairSharing') {
      const [ours] = sharesOf(world, [...charges([]), ...wanted], own.queue.name, reservation.queue.name);
      const [, theirs] = sharesOf(world, [...charges(victims), ...wanted], own.queue.name, reservation.queue.name);
      expect(ours, `${victim} has the higher share`).toBeLessThanOrEqual(theirs as number);
    }
    // A reclaimer may have to end within its own quota, and then needs more than the quota that is free.
    const mustNotBorrow =
      reasons.includes('InCohortReclamation') &&
      borrows(world, [...charges([victim]), ...wanted], own.queue.name, pairs);
    const isNeeded = mustNotBorrow || !hasQuota([victim]) || !hasRoom([victim], true);
    expect(isNeeded, `${victim} was needed`).toBe(true);
  }
}

/**
 * Returns a listener for decisions. A nominee picks no second round of victims, and does not start on a later flavor
 * than its plan's in a queue that stops at the first one where it can preempt. `forget` is for events that void plans.
 */
export function auditPlans(world: World): { (decision: Decision): void; forget(): void } {
  const plans = new Map<string, Json>();
  const audit = ({ kind, workload }: Decision): void => {
    const { eqClass, reservation }: Json = world.state.workloads.get(workload);
    const claim: Json = eqClass && world.state.pendingReservations.of(eqClass);
    const plan = plans.get(workload);
    const isOnlyPlan = plans.size === 1;
    if (claim?.kind === 'nomination') plans.set(workload, claim);
    else plans.delete(workload);
    if (!plan || !isOnlyPlan) return;
    expect(kind, `${workload} has its victims already`).not.toBe('preempts');
    const { whenCanPreempt, whenCanBorrow } = plan.queue.spec.flavorFungibility;
    if (
      !reservation ||
      plan.flavors.length > 1 ||
      whenCanPreempt !== 'MayStopSearch' ||
      whenCanBorrow !== 'MayStopSearch'
    )
      return;
    const order = plan.queue.spec.resourceGroups[0].flavors.map(({ name }: Json) => name);
    const given = reservation.admission.podSetAssignments[0].flavors.cpu;
    expect(order.indexOf(given), `${workload} gets its flavor`).toBeLessThanOrEqual(order.indexOf(plan.flavors[0]));
  };
  audit.forget = (): void => plans.clear();
  return audit;
}

/**
 * At rest, no job that has its turn waits although evicting the lower priorities of its own queue, and whatever else is
 * fair once those are out, would let it in with none of its own to spare. It looks at jobs of one pod.
 */
export function auditMissedPreemptions(world: World): number {
  const { workloads, pendingReservations, queues, occupancy, policy } = world.state;
  if ([...pendingReservations.all].length + world.state.leaving.size > 0) return 0;
  const holders: Json[] = [...workloads.values()].filter(({ reservation }) => reservation);
  const isFinal = policy.config.fairSharing?.preemptionStrategies[0] === 'LessThanOrEqualToFinalShare';
  let examined = 0;
  for (const { key, reservation, workload, priority, localQueue } of workloads.values() as Json) {
    const { queue } = localQueue;
    const { withinClusterQueue, reclaimWithinCohort } = queue.spec.preemption;
    const [{ count, template }, ...more] = workload.spec.podSets;
    // One that was displaced may not preempt in turn.
    const isFree = !world.evictions.includes(workload.metadata.name) && queue.spec.queueingStrategy !== 'StrictFIFO';
    if (reservation || count > 1 || more.length > 0 || !isFree || withinClusterQueue === 'Never') continue;
    const requests = [...amountsOf(template.spec.containers[0].resources.requests)];
    const own = holders.filter((each) => each.reservation.queue === queue && each.priority < priority);
    const isFair = isFinal && reclaimWithinCohort === 'Any';
    const others = holders.filter(
      (each) => each.reservation.queue !== queue && queues.inCohortTree(queue).includes(each.reservation.queue),
    );
    for (const { name: flavor, resources } of queue.spec.resourceGroups[0].flavors) {
      const wanted = requests.map(([r, amount]) => ({ queue: queue.name, pair: `${flavor}/${r}`, amount }));
      const pairs = wanted.map(({ pair }) => pair);
      const nominal = (r: string): number => amountOf(r, resources.find(({ name }: Json) => name === r).nominalQuota);
      if (!isFair && requests.some(([r, amount]) => amount > nominal(r))) continue;
      const after = (gone: Json[]): Charge[] => [
        ...holders.flatMap((each) => (gone.includes(each) ? [] : chargesIn(each.reservation.admission))),
        ...wanted,
      ];
      const { nodeLabels = {} } = world.objects.get(`ResourceFlavor/${flavor}`).spec ?? {};
      const hasRoom = (gone: Json[]): boolean =>
        occupancy.engine.ledger.nodes.some(({ labels, allocatable, occupants }) => {
          const staying = [...occupants].filter((occupant) => !gone.some((each) => each.key === occupant.workload));
          const used = (r: string): number =>
            staying.reduce((sum, o) => sum + (o.pods ?? 1) * (o.shape.requests.get(r) ?? 0), 0);
          const isSelected = Object.entries(nodeLabels).every(([k, v]) => labels[k] === v);
          return isSelected && requests.every(([r, amount]) => used(r) + amount <= (allocatable.get(r) ?? 0));
        });
      const isEnough = (gone: Json[]): boolean => hasRoom(gone) && overdrafts(world, after(gone), pairs).length === 0;
      examined++;
      expect(isEnough(own), `${key} could preempt in its queue`).toBe(false);
      // The choice is beyond doubt only where the jobs of all other queues are alike.
      const kinds = new Set(others.map((each) => JSON.stringify(chargesIn(each.reservation.admission))));
      if (!isFair || kinds.size !== 1 || !hasRoom(own)) continue;
      const rival = others[0].reservation.queue.name;
      const path = ancestry(world, rival).filter((each) => !ancestry(world, queue.name).includes(each));
      const gone = [...own];
      for (const victim of others) {
        const [ours, theirs] = sharesOf(world, after([...gone, victim]), queue.name, rival) as Json;
        const isOver = (name: string): boolean => pairs.every((pair) => borrows(world, after(gone), name, [pair]));
        if (!isEnough(gone) && ours <= theirs && path.every(isOver)) gone.push(victim);
      }
      const isLean = own.every((spared) => !isEnough(gone.filter((each) => each !== spared)));
      expect(isEnough(gone) && isLean, `${key} could preempt fairly`).toBe(false);
    }
  }
  return examined;
}

/** A new leader would hold the same accounts and the same room, and would find nobody left to admit. */
export function auditRebuild(world: World): void {
  const fresh = new World(world.options);
  fresh.now = world.now;
  for (const [id, object] of world.objects) fresh.objects.set(id, object);
  refresh(fresh.restart().state);
  expect(summaryOf(fresh)).toEqual(summaryOf(world));
  const { pendingReservations } = world.state;
  const hasClaims = [...world.state.workloads.values()].some(
    ({ eqClass }) => eqClass && pendingReservations.of(eqClass),
  );
  if (!hasClaims) expect(fresh.decide().decisions.filter(({ kind }) => kind === 'admitted')).toEqual([]);
}

function summaryOf({ state }: World): Json {
  const { ledger } = state.occupancy.engine;
  const nonZero = (usage: Iterable<[string, number]>): Json =>
    Object.fromEntries([...usage].filter(([, amount]) => amount !== 0));
  const used = ({ cells }: Json): Json => nonZero([...cells].map(([pair, cell]) => [pair, cell.used]));
  const byName = (items: Iterable<Json>, read: (item: Json) => Json): Json =>
    Object.fromEntries([...items].map((i) => [i.name, read(i)]));
  return {
    cohorts: byName(state.queues.cohorts.values(), used),
    queues: byName(state.queues.byName.values(), (queue) => ({
      used: used(queue.quotaNode),
      admitted: nonZero(queue.usage.admitted),
      holders: [...queue.usage.workloads].map(({ key }) => key).sort(),
      inLine: [...queue.pendingQueue.classes]
        .flatMap(({ members }) => members.items.map(({ key }: Json) => key))
        .sort(),
      pending: [...queue.localQueues].reduce((sum, { isStopped, waiting }) => sum + (isStopped ? 0 : waiting.size), 0),
    })),
    leaving: [...state.leaving].map(({ key }) => key).sort(),
    room: byName(
      ledger.nodes.filter(({ present }) => present),
      ({ index, allocatable }) => [...allocatable.keys()].map((r) => ledger.room.column(r)?.[index]),
    ),
  };
}
