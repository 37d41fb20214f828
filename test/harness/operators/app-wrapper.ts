/**
 * AppWrapper 1.2. It judges its components by their pods, and by the conditions of Jobs. Its grace periods for
 * admission, warm-up and forced deletion are not simulated.
 */
import { ignore, type Json } from '../api.ts';
import { merge } from '../builders.ts';
import { condition } from '../queues.ts';
import type { Client } from './client.ts';
import { hasElapsed } from './delays.ts';
import type { Controller } from './operator.ts';
import { isTrue, withCondition } from './status.ts';
import { componentsOf, expectedPods, WRAPPER } from './wrapped-components.ts';

/** Does the work of one phase, and returns what changes in the status. Conditions are given as booleans. */
type Step = (wrapper: Json, client: Client) => Promise<Json>;

const STEPS: Record<string, Step> = {
  Empty: async () => ({ phase: 'Suspended' }),
  Suspended: async ({ spec }) =>
    spec.suspend
      ? {}
      : {
          phase: 'Resuming',
          met: { QuotaReserved: true, ResourcesDeployed: true, PodsReady: false, Unhealthy: false },
        },
  Resuming: unlessSuspended(deploy),
  Running: unlessSuspended(judge),
  Resetting: unlessSuspended(async (wrapper, client) => {
    if (isTrue(wrapper, 'ResourcesDeployed'))
      return { met: { PodsReady: false, ResourcesDeployed: !(await undeploy(wrapper, client)) } };
    const isDue = hasBeenUnhealthy(wrapper, 'retryPausePeriodDuration', 90, client);
    return isDue ? { phase: 'Resuming', met: { ResourcesDeployed: true } } : {};
  }),
  Suspending: (wrapper, client) => release(wrapper, client, 'Suspended'),
  Failed: async (wrapper, client) => (isTrue(wrapper, 'QuotaReserved') ? release(wrapper, client, 'Failed') : {}),
};

export const appWrappers: Controller = {
  kind: 'AppWrapper',
  reads: ['Pod', 'Job'],
  async reconcile(wrapper, client) {
    const { met = {}, ...change } = (await STEPS[wrapper.status?.phase || 'Empty']?.(wrapper, client)) ?? {};
    const conditions = Object.entries<boolean>(met).reduce(
      (all, [type, isMet]) => withCondition(all, type, isMet),
      wrapper.status?.conditions,
    );
    await client.setStatus(wrapper, { ...wrapper.status, ...change, conditions });
  },
};

function unlessSuspended(step: Step): Step {
  return async (wrapper, client) => (wrapper.spec.suspend ? { phase: 'Suspending' } : step(wrapper, client));
}

async function deploy(wrapper: Json, { api }: Client): Promise<Json> {
  const { components, hasConflict } = componentsOf(wrapper);
  if (hasConflict) return { phase: 'Failed', met: { Unhealthy: true } };
  const { apiVersion, kind, metadata } = wrapper;
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
  for (const each of components) await api.create(merge(each, { metadata: { ownerReferences } })).catch(ignore(409));
  return { phase: 'Running' };
}

async function judge(wrapper: Json, client: Client): Promise<Json> {
  const pods = podsOf(wrapper, client);
  const count = (phase: string): number =>
    pods.filter(({ metadata, status }) => status.phase === phase && !metadata.deletionTimestamp).length;
  const expected = expectedPods(wrapper);
  if (client.owned(wrapper, 'Job').some((job) => isTrue(job, 'Failed'))) return resetOrFail(wrapper);
  if (count('Succeeded') >= expected && count('Succeeded') === pods.length)
    return { phase: 'Succeeded', met: { QuotaReserved: false } };
  if (count('Failed') === 0)
    return { met: { Unhealthy: false, PodsReady: count('Running') + count('Succeeded') >= expected } };
  const isOverdue = isTrue(wrapper, 'Unhealthy') && hasBeenUnhealthy(wrapper, 'failureGracePeriodDuration', 60, client);
  return isOverdue ? resetOrFail(wrapper) : { met: { Unhealthy: true } };
}

function resetOrFail(wrapper: Json): Json {
  const { resettingCount = 0 } = wrapper.status;
  const met = { Unhealthy: true };
  if (resettingCount >= setting(wrapper, 'retryLimit', 3)) return { phase: 'Failed', met };
  return { phase: 'Resetting', resettingCount: resettingCount + 1, met };
}

/** The quota is given up only when the last pod has gone. */
async function release(wrapper: Json, client: Client, phase: string): Promise<Json> {
  if (!(await undeploy(wrapper, client))) return {};
  return { phase, met: { ResourcesDeployed: false, QuotaReserved: false, PodsReady: false } };
}

/** Deletes the components, and tells whether they and their pods have gone. */
async function undeploy(wrapper: Json, client: Client): Promise<boolean> {
  const { components } = componentsOf(wrapper);
  const found = await Promise.all(components.map((each) => client.api.delete(each).catch(ignore(404))));
  if (found.some(Boolean)) client.requeueAfter(100);
  return !found.some(Boolean) && podsOf(wrapper, client).length === 0;
}

function podsOf({ metadata }: Json, client: Client): Json[] {
  return client.list('Pod', metadata.namespace, { [WRAPPER]: metadata.name });
}

function hasBeenUnhealthy(wrapper: Json, period: string, standard: number, client: Client): boolean {
  return hasElapsed(client, condition(wrapper, 'Unhealthy').lastTransitionTime, setting(wrapper, period, standard));
}

/** A count, or a duration that is written in seconds. */
function setting({ metadata }: Json, name: string, standard: number): number {
  return Number.parseFloat(metadata.annotations?.[`workload.codeflare.dev.appwrapper/${name}`] ?? standard);
}
