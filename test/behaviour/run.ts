import { join } from 'node:path';
import { type Change, History } from '../chaos/history.ts';
import { FaultProxy } from '../chaos/proxy.ts';
import { type Cluster, startBerth, startCluster } from '../harness/index.ts';
import { writeKubeconfig } from '../harness/kubeconfig.ts';
import { looseCrd } from '../harness/loose-crd.ts';
import { OPERATORS, operatorsNamed, simulateOperators } from '../harness/operators/index.ts';
import { startRelease } from '../harness/release.ts';
import { Bursts } from './bursts.ts';
import { Calm } from './calm.ts';
import { empty } from './ending.ts';
import type { Kind } from './kinds.ts';
import { Lag } from './lag.ts';
import { type Act, type Findings, judge, type Violation } from './observer.ts';
import { furnish } from './site.ts';
import { Users } from './users.ts';

export interface Plan {
  seed: number;
  rounds: number;
  kinds: Kind[];
  /** How long a state may last before it counts as stranded. Only a run that fails waits for it. */
  patienceMs: number;
  /** Runs the last release instead of this checkout. */
  isRelease?: boolean;
  onRound?(round: number): void;
}

export interface Outcome extends Findings {
  changes: Change[];
  acts: Act[];
  /** What Berth logged, and what went wrong in the simulated operators. */
  output: string[];
}

const WATCHED = ['ReplicaSet', 'StatefulSet', 'Node', 'ClusterQueue', 'LocalQueue'];

/** The path of each kind's collection. */
async function collectionsOf({ api }: Cluster, kinds: string[]): Promise<Record<string, string>> {
  const pathOf = async (kind: string): Promise<string> =>
    (await api.path(kind, 'any')).replace('/namespaces/default', '').replace(/\/any$/, '');
  return Object.fromEntries(await Promise.all(kinds.map(async (kind) => [kind, await pathOf(kind)])));
}

async function runOn(cluster: Cluster, plan: Plan, operators: string[]): Promise<Outcome> {
  const { access } = cluster.backend;
  const { errors } = await simulateOperators(cluster, operators);
  const custom = operatorsNamed(operators).flatMap(({ crds }) => crds.map(({ kind }) => kind));
  const collections = await collectionsOf(cluster, [...WATCHED, 'Deployment', 'Job', 'Pod', 'Workload', ...custom]);
  const [proxy, history] = [new FaultProxy(access), new History(cluster, collections)];
  try {
    const proxied = { cluster: { server: await proxy.listen() }, user: access.user };
    const frameworks = [...new Set(['batch/job', ...plan.kinds.map(({ framework }) => framework)])];
    const berth = await (plan.isRelease ? startRelease : startBerth)(cluster, {
      kubeconfig: writeKubeconfig(join(cluster.dir, 'proxied.kubeconfig'), proxied),
      config: { integrations: { frameworks }, leaderElection: { leaderElect: false } },
      args: ['--race-timeout', '2s', ...(plan.isRelease ? [] : ['--room-grace', '2s'])],
    });
    await furnish(cluster);
    await history.start();
    const users = new Users(cluster, history, plan.kinds);
    const plurals = new Map(Object.entries(collections).map(([kind, path]) => [kind, path.split('/').at(-1) ?? '']));
    const lag = new Lag(proxy, plurals);
    const [bursts, calm] = [new Bursts(plan.seed, users, lag), new Calm(users, lag, plan.patienceMs)];
    const play = async (): Promise<void> => {
      for (let round = 0; round <= plan.rounds; round++) {
        await bursts.play(round);
        await calm.reach();
        plan.onRound?.(round);
      }
      await empty(users, calm);
    };
    // A run that gets stuck is judged too, as its history tells why.
    const stuck = await play().catch((error: Error) => error);
    const changes = stuck ? history.changes : await history.complete();
    const { violations, tally } = judge(changes, users.acts);
    const flag = (rule: Violation['rule'], detail: string): unknown =>
      violations.push({ rule, revision: users.revision, jobs: [], detail });
    violations.push(...calm.violations);
    if (stuck) flag('stranded', [stuck.message, (stuck.cause as Error)?.message].filter(Boolean).join(': '));
    if (!berth.running) flag('crash', berth.output.slice(-5).join('\n'));
    for (const { action } of users.acts) tally[action] = (tally[action] ?? 0) + 1;
    return { violations, tally, changes, acts: users.acts, output: [...berth.output, ...errors] };
  } finally {
    await Promise.all(cluster.berths.values().map((berth) => berth.kill()));
    await Promise.all([history.stop(), proxy.close()]);
  }
}

/** Lets users loose on a local cluster of its own for some rounds, empties it, and judges the history. */
export async function runBehaviour(plan: Plan): Promise<Outcome> {
  const isNeeded = ({ kind }: { kind: string }): boolean => plan.kinds.some((each) => each.kind === kind);
  const operators = OPERATORS.filter(({ crds }) => crds.some(isNeeded)).map(({ name }) => name);
  // Stand-ins, since the operators' own CRDs together take the API server a minute to load.
  const definitions = operatorsNamed(operators).flatMap(({ crds }) => crds.map((kind) => looseCrd(kind)));
  const cluster = await startCluster({ backend: 'local', definitions });
  return runOn(cluster, plan, operators).finally(() => cluster.stop());
}
