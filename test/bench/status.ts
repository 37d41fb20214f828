/** The status writes that the driver makes, under the field managers that both controllers use. */
import { type Api, FLAVOR, type Json, KUEUE } from '../harness/index.ts';

function stated(workload: Json, type: string, status: 'True' | 'False', reason: string, message: string): Json {
  const lastTransitionTime = `${new Date().toISOString().slice(0, 19)}Z`;
  return { type, status, reason, message, lastTransitionTime, observedGeneration: workload.metadata.generation };
}

function applyStatus(
  api: Api,
  fieldManager: string,
  { name, namespace, resourceVersion }: Json,
  status: Json,
): Promise<Json> {
  const body = { apiVersion: KUEUE, kind: 'Workload', metadata: { name, namespace, resourceVersion }, status };
  return api.apply(body, { fieldManager, subresource: 'status' });
}

/** The least that an admission writes. */
export function admit(api: Api, workload: Json): Promise<Json> {
  const { queueName, podSets } = workload.spec;
  const resourceUsage = podSets[0].template.spec.containers[0].resources.requests;
  const podSetAssignments = [{ name: 'main', count: 1, flavors: { cpu: FLAVOR }, resourceUsage }];
  return applyStatus(api, 'kueue-admission', workload.metadata, {
    admission: { clusterQueue: queueName, podSetAssignments },
    conditions: [
      stated(workload, 'QuotaReserved', 'True', 'QuotaReserved', `ClusterQueue ${queueName} has reserved quota`),
      stated(workload, 'Admitted', 'True', 'Admitted', 'The Workload may start'),
    ],
  });
}

export function finish(api: Api, workload: Json): Promise<Json> {
  const conditions = [stated(workload, 'Finished', 'True', 'Succeeded', 'Its running time is over')];
  return applyStatus(api, 'kueue-job-controller', { ...workload.metadata, resourceVersion: undefined }, { conditions });
}

/** Completes an eviction, as a job's controller does once the pods are gone. */
export function release(api: Api, workload: Json): Promise<Json> {
  const { admission: _, conditions, ...rest } = workload.status;
  return applyStatus(api, 'kueue-admission', workload.metadata, {
    ...rest,
    conditions: [
      ...conditions.filter(({ type }: Json) => type !== 'QuotaReserved' && type !== 'Admitted'),
      stated(workload, 'QuotaReserved', 'False', 'Pending', 'Stopped after an eviction'),
      stated(workload, 'Admitted', 'False', 'NoReservation', 'It holds no quota'),
    ],
  });
}
