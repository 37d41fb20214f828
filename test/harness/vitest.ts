import { afterAll, beforeAll, beforeEach } from 'vitest';
import type { Api } from './api.ts';
import { type Berth, type BerthOptions, startBerth } from './berth.ts';
import { type Cluster, type ClusterOptions, startCluster } from './cluster.ts';
import { operatorCrds, simulateOperators } from './operators/index.ts';
import type { Manager } from './operators/manager.ts';

export * from './index.ts';

export interface FixtureOptions extends ClusterOptions {
  /** Starts one Berth for the whole file. */
  berth?: boolean | BerthOptions;
  /** The names of the operators to simulate. */
  operators?: string[];
  /** Those among them, or among what they need, that `setup` starts in their real form. */
  realOperators?: string[];
  /** Runs before Berth starts. What it creates outlasts the resets. */
  setup?: (cluster: Cluster) => Promise<unknown>;
  /** `false` lets the tests of the file build on one another. */
  reset?: boolean;
}

export interface Fixture {
  cluster: Cluster;
  api: Api;
  berth: Berth;
  operators: Manager;
}

/** Stands in for an object that exists only once `beforeAll` has run. */
function deferred<T extends object>(name: string, current: () => T | undefined): T {
  return new Proxy({} as T, {
    get(_, key) {
      const target = current();
      if (!target) throw new Error(`${name} is not running: use it inside a test, and ask useCluster for it`);
      const value = Reflect.get(target, key);
      return typeof value === 'function' ? value.bind(target) : value;
    },
  });
}

/**
 * One cluster for the file. After each test, any Berth started during it is stopped, the file's own is started
 * again if the test ended it, and the cluster is reset. A failed test prints what Berth logged meanwhile.
 */
export function useCluster(options: FixtureOptions = {}): Fixture {
  let cluster: Cluster;
  let berth: Berth | undefined;
  let operators: Manager | undefined;

  beforeAll(async () => {
    const definitions = [...(options.definitions ?? []), ...operatorCrds(options.operators ?? [])];
    cluster = await startCluster({ ...options, definitions });
    if (options.operators) operators = await simulateOperators(cluster, options.operators, options.realOperators);
    if (options.setup) await options.setup(cluster).then(() => cluster.keep());
    if (options.berth) berth = await startBerth(cluster, options.berth === true ? {} : options.berth);
  });

  beforeEach(({ onTestFailed, onTestFinished }) => {
    const earlier = new Map(cluster.berths.values().map((each) => [each, each.output.length]));
    let logged: string[] = [];
    operators?.errors.clear();
    onTestFailed(() => {
      if (logged.length > 0) console.error(`Berth logged:\n${logged.join('\n')}`);
      if (operators?.errors.size) console.error(`The simulated operators met:\n${[...operators.errors].join('\n')}`);
    });
    onTestFinished(async () => {
      logged = [...cluster.berths].flatMap((each) => each.output.slice(earlier.get(each)).slice(-200));
      if (options.reset === false) return;
      const extras = [...cluster.berths].filter((each) => !earlier.has(each));
      await Promise.all(extras.map((each) => each.stop()));
      // A second replica may have pointed the webhooks at itself.
      if (berth && (!berth.running || extras.length > 0)) await berth.restart();
      await cluster.reset();
      operators?.resume();
    }, 120_000);
  });

  afterAll(() => cluster?.stop());

  return {
    cluster: deferred('the cluster', () => cluster),
    api: deferred('the cluster', () => cluster?.api),
    berth: deferred('Berth', () => berth),
    operators: deferred('the simulated operators', () => operators),
  };
}
