/** One subject on a fresh control plane. */
import { join } from 'node:path';
import PQueue from 'p-queue';
import {
  Api,
  BERTH_NAMESPACE,
  type Cluster,
  eventually,
  installCrds,
  type Json,
  ROOT,
  readCrds,
  startCluster,
} from '../harness/index.ts';
import { writeKubeconfig } from '../harness/kubeconfig.ts';
import { type Controller, prepareController } from './controller.ts';
import { Observer } from './observer.ts';
import type { Case, Options, Subject } from './options.ts';
import { type Profile, startProfile } from './profile.ts';

export interface Rig {
  subject: Subject;
  cases: Case[];
  cluster: Cluster;
  api: Api;
  observer: Observer;
  /** Not yet started, so that a scenario makes its objects with no webhook in the way. */
  controller: Controller;
  /** A count at this run's scale. */
  scaled(count: number, least?: number): number;
  /** A client with connections of its own. The `controller` is the user that Berth and Kueue run as. */
  connect(user: 'driver' | 'controller'): Api;
  profile(): Promise<(units: number) => Promise<Profile>>;
  /** Ends the observer's waits with this error. */
  fail(error: unknown): void;
}

export interface RigOptions extends Options {
  subject: Subject;
  /** Adds the controller manager, kube-scheduler and simulated kubelets. */
  runsPods: boolean;
  hasDefaultLease: boolean;
  /** Merged over the controller's Configuration. */
  config?: Json;
  logFile: string;
}

export async function inParallel<T>(
  items: T[],
  concurrency: number,
  act: (item: T) => Promise<unknown>,
): Promise<void> {
  await new PQueue({ concurrency }).addAll(items.map((item) => () => act(item)));
}

export function createAll(api: Api, objects: Json[]): Promise<void> {
  return inParallel(objects, 32, (object) => api.create(object));
}

/** Serving an older version would cost Kueue, and only Kueue, a conversion call for each write. */
function storedVersionOnly(definition: Json): Json {
  const versions = definition.spec.versions.map((version: Json) => ({ ...version, served: version.storage }));
  return { ...definition, spec: { ...definition.spec, versions } };
}

/** Not the driver's user: Berth's webhooks skip Berth's own requests, and must not skip the driver's. */
async function controllerToken(cluster: Cluster): Promise<string> {
  await cluster.api.create({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRoleBinding',
    metadata: { name: 'bench-controller' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', name: 'controller', namespace: BERTH_NAMESPACE }],
  });
  return cluster.tokenFor('controller');
}

export async function withRig<T>(o: RigOptions, run: (rig: Rig) => Promise<T>): Promise<T> {
  const cluster = await startCluster({
    backend: 'local',
    crds: false,
    apiServerOnly: !o.runsPods,
    kubelet: o.runsPods,
  });
  const { api, backend } = cluster;
  const failed = new AbortController();
  const fail = (error: unknown): void => failed.abort(error);
  const clients: Api[] = [];
  let controller: Controller | undefined;
  try {
    await installCrds(
      api,
      readCrds(o.upstream && o.subject !== 'berth-own' && o.subject !== 'before' ? 'upstream' : 'berth').map(
        storedVersionOnly,
      ),
    );
    const token = await controllerToken(cluster);
    const access = { driver: backend.access, controller: { ...backend.access, user: { token } } };
    const kubeconfig = writeKubeconfig(join(cluster.dir, 'controller.kubeconfig'), access.controller);
    const kueueBin = o.subject === 'kueue' ? o.kueueBin : undefined;
    const checkout = o.subject === 'before' ? o.baseline : ROOT;
    const { hasDefaultLease, config, logFile } = o;
    controller = await prepareController(cluster, {
      kueueBin,
      checkout,
      hasDefaultLease,
      config,
      kubeconfig,
      logFile,
      onDeath: fail,
    });
    await eventually(() => api.list('Workload'));
    const connect: Rig['connect'] = (user) => {
      const client = new Api(access[user]);
      clients.push(client);
      return client;
    };
    const pids = (): Record<string, number> => ({
      ...cluster.pids,
      ...(controller?.pid && { controller: controller.pid }),
      driver: process.pid,
    });
    return await run({
      subject: o.subject,
      cases: o.cases,
      cluster,
      api,
      observer: new Observer(failed.signal),
      controller,
      scaled: (count, least = 1) => Math.max(least, Math.ceil(count * o.scale)),
      connect,
      profile: () => startProfile(api, pids),
      fail,
    });
  } finally {
    await Promise.all([controller?.stop('SIGKILL'), ...clients.map((client) => client.close())]);
    await cluster.stop();
  }
}
