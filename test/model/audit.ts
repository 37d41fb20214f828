/** What must hold of a world, worked out from its objects with arithmetic of its own. */
import { expect } from 'vitest';
import { isLeaving } from '../../src/admission/entry.ts';
import { amountOf } from '../../src/api/quantity.ts';
import type { Json } from '../harness/api.ts';
import { World } from './world.ts';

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
    const account = { name, quota, used, most, kept: Math.max(0, quota - read('lendingLimit', Infinity)) };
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

/** Neither what is written nor what is assumed passes a limit, and no node holds more than it has. */
export function auditLimits(world: World): void {
  const written = world.all('Workload').flatMap(({ status }) => (status?.admission ? chargesIn(status.admission) : []));
  const held = [...world.state.entries.values()].flatMap(({ grant }) => (grant ? chargesIn(grant.admission) : []));
  expect([overdrafts(world, written), overdrafts(world, held)]).toEqual([[], []]);
  for (const { metadata, status } of world.all('Node')) {
    const pods = world.all('Pod').filter(({ spec }) => spec.nodeName === metadata.name);
    const promised = [...(world.state.occupancy.engine.ledger.node(metadata.name)?.occupants ?? [])];
    for (const [resource, quantity] of Object.entries<Json>(status.allocatable)) {
      const asked = (pod: Json): number =>
        amountOf(resource, pod.spec.containers[0].resources.requests?.[resource] ?? 0);
      const sums = [pods.map(asked), promised.map(({ shape }) => shape.requests.get(resource) ?? 0)];
      for (const amounts of sums)
        expect(amounts.reduce((a, b) => a + b, 0)).toBeLessThanOrEqual(amountOf(resource, quantity));
    }
  }
}

/** Every victim is allowed by the preemptor's policy, together they are enough, and none could have stayed. */
export function auditPreemption(world: World, key: string, victims: readonly string[]): void {
  const { entries, claims, occupancy } = world.state;
  const preemptor: Json = entries.get(key);
  const own: Json = claims.of(preemptor.group);
  const wanted = chargesOf(own.queue.name, own.usage);
  const pairs = wanted.map(({ pair }) => pair);
  const isGone = (other: string, staying: readonly string[]): boolean => {
    const entry = entries.get(other);
    return !staying.includes(other) && (!entry?.grant || isLeaving(entry));
  };
  const charges = (staying: readonly string[]): Charge[] => [
    ...[...entries.values()].flatMap((e) => (e.grant && !isGone(e.key, staying) ? chargesIn(e.grant.admission) : [])),
    ...[...claims.nominations].flatMap((claim) => (claim === own ? [] : chargesOf(claim.queue.name, claim.usage))),
  ];
  const ofHolds = new Set([...claims.holds.values()].flatMap(({ room }) => room));
  const hasRoom = (staying: readonly string[], countsHolds: boolean): boolean => {
    const sets = Map.groupBy<Json, Json>(own.room, ({ shape }) => shape);
    const nodes = occupancy.engine.ledger.nodes
      .filter(({ present }) => present)
      .map((node) => {
        const free = new Map(node.allocatable);
        for (const occupant of node.occupants) {
          const isOut =
            own.room.includes(occupant) ||
            (!countsHolds && ofHolds.has(occupant)) ||
            (occupant.workload && isGone(occupant.workload, staying));
          for (const [r, amount] of isOut ? [] : occupant.shape.requests) free.set(r, (free.get(r) ?? 0) - amount);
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
  const reasons = victims.map((victim) => entries.get(victim)?.eviction?.preemption?.reason);
  for (const victim of victims) {
    const { priority, queuedAt, grant }: Json = entries.get(victim);
    const policy = grant.queue === own.queue ? withinClusterQueue : reclaimWithinCohort;
    const isNewerPeer =
      policy === 'LowerOrNewerEqualPriority' && priority === preemptor.priority && queuedAt > preemptor.queuedAt;
    expect(
      policy === 'Any' || isNewerPeer || (policy !== 'Never' && priority < preemptor.priority),
      `${victim} by policy`,
    ).toBe(true);
    if (grant.queue !== own.queue) {
      expect(
        borrows(world, charges(victims), grant.queue.name, [...pairs, ...grant.usage.keys()]),
        `${victim} borrows`,
      ).toBe(true);
    }
    // A reclaimer may have to end within its own quota, and then needs more than the quota that is free.
    const mustNotBorrow =
      reasons.includes('InCohortReclamation') &&
      borrows(world, [...charges([victim]), ...wanted], own.queue.name, pairs);
    expect(mustNotBorrow || !hasQuota([victim]) || !hasRoom([victim], true), `${victim} was needed`).toBe(true);
  }
}

/** A new leader would hold the same accounts and the same room, and would find nobody left to admit. */
export function auditRebuild(world: World): void {
  const fresh = new World(world.options);
  fresh.now = world.now;
  for (const [id, object] of world.objects) fresh.objects.set(id, object);
  fresh.restart().state.refresh();
  expect(summaryOf(fresh)).toEqual(summaryOf(world));
  const { claims } = world.state;
  const hasClaims = [...world.state.entries.values()].some(({ group }) => group && claims.of(group));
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
      used: used(queue.node),
      admitted: nonZero(queue.holdings.admitted),
      holders: [...queue.holdings.entries].map(({ key }) => key).sort(),
      inLine: [...queue.line.groups].flatMap(({ members }) => members.items.map(({ key }: Json) => key)).sort(),
      pending: queue.pendingCount,
    })),
    leaving: [...state.leaving].map(({ key }) => key).sort(),
    room: byName(
      ledger.nodes.filter(({ present }) => present),
      ({ index, allocatable }) => [...allocatable.keys()].map((r) => ledger.room.column(r)?.[index]),
    ),
  };
}
