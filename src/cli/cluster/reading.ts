/** Reads a cluster once, through the controller's own caches, into a core. */
import { pino } from 'pino';
import { Core } from '../../admission/index.ts';
import { WORKLOADS } from '../../api/kueue/index.ts';
import { apiVersionOf, type KubeObject, type Resource } from '../../api/meta.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { Informer } from '../../kube/informers/informer.ts';
import type { Access } from '../../reports/access.ts';
import { readyForReports } from '../../reports/allowances.ts';
import { Caches } from '../../watch/caches.ts';
import { feed } from '../../watch/feed.ts';
import { Failure } from '../failure.ts';
import { SETTINGS } from './installation.ts';
import type { KnownPolicy } from './policy.ts';
import type { Session } from './session.ts';

export interface ClusterReading {
  readonly caches: Caches;
  /** The command's own, so what-ifs may change it. */
  readonly core: Core;
  readonly access: Access;
}

type Source = Pick<Informer<KubeObject>, 'load'> & { readonly resource: Resource };
type Reach = 'all' | 'namespace' | 'none';

/** `withNodes` adds the nodes and all pods, which is most of the work. What depends on something unseen is not asked for. */
export async function readCluster(session: Session, policy: KnownPolicy, withNodes: boolean): Promise<ClusterReading> {
  await requireQueues(session);
  const log = pino({ level: 'error' }, { write: (line) => noteUnreadable(session, JSON.parse(line)) });
  const { config } = policy;
  const caches = new Caches(
    session.client,
    { ...config, integrations: { ...config.integrations, frameworks: [] } },
    log,
  );
  const load = (informer: Source): Promise<Reach> => loadMost(session, informer);
  const sees = async (...informers: Source[]): Promise<boolean> =>
    (await Promise.all(informers.map(load))).every((reach) => reach === 'all');

  const [workloads, locals, queues, hasNodes] = await Promise.all([
    load(caches.workloads),
    load(caches.localQueues),
    sees(caches.clusterQueues, caches.flavors, caches.cohorts),
    withNodes && sees(caches.nodes),
  ]);
  const [namespaces, checks, topologies, priorities, runtimes, pods, storage, limits, autoscalers] = await Promise.all([
    queues && sees(caches.namespaces),
    queues && sees(caches.admissionChecks, caches.provisioningConfigs),
    queues && sees(caches.topologies),
    queues && sees(caches.workloadPriorityClasses, caches.priorityClasses),
    hasNodes && sees(caches.runtimeClasses),
    hasNodes && sees(caches.pods),
    hasNodes && sees(...caches.storage.values()),
    queues && sees(caches.limitRanges, ...(hasNodes ? [caches.resourceQuotas] : [])),
    queues && sees(caches.autoscalerStatus, caches.nodePools, caches.provisioningRequests),
    hasNodes && sees(caches.nodeClaims),
  ]);
  const access: Access = {
    ...{ queues, namespaces, checks, topologies, priorities, runtimes, storage, limits, autoscalers },
    settings: !session.unseen.has(SETTINGS) || session.flags.config !== undefined,
    assumesSettings: policy.assumedBecause !== undefined,
    nodes: hasNodes && pods,
    workloads: workloads === 'all' && locals === 'all',
    namespace: locals === 'none' ? undefined : session.namespace,
  };
  const core = new Core(access.nodes ? policy : { ...policy, fit: 'off' });
  await feed(caches, (event) => core.apply(event, Date.now()), log);
  readyForReports(core, access, Date.now());
  return { caches, core, access };
}

export async function requireQueues(session: Session): Promise<void> {
  if ((await session.discovery).serves(WORKLOADS)) return;
  throw new Failure(`the cluster at ${session.client.server} does not serve ${apiVersionOf(WORKLOADS)}`, [
    'it has neither Berth nor a Kueue of v0.15 or later',
  ]);
}

/** All of a kind, or else what is in the user's namespace. A kind that is not served has no objects. */
async function loadMost(session: Session, informer: Source): Promise<Reach> {
  const { plural, namespaced } = informer.resource;
  const succeeds = (namespace?: string): Promise<boolean> =>
    informer.load(namespace).then(
      () => true,
      (error) => !hasStatus(error, 403) && Promise.reject(error),
    );
  // A user without rights is refused even a kind that is not there.
  if (!(await session.discovery).serves(informer.resource) || (await succeeds())) return 'all';
  // The one ConfigMap is in a namespace of its own.
  const isStatus = plural === 'configmaps';
  const isPartial = namespaced && !isStatus && (await succeeds(session.namespace));
  session.unseen.add(isStatus ? "Cluster Autoscaler's status" : isPartial ? `${plural} of other namespaces` : plural);
  return isPartial ? 'namespace' : 'none';
}

function noteUnreadable(session: Session, { key, err }: { key?: string; err?: { message?: string } }): void {
  session.notes.add(`Left out ${key}, which cannot be read: ${err?.message}`);
}
