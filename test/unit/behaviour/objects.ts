/** Objects as the observer sees them, for doctored histories. A job's ID is its name and its UID. */
import { JOB_ID, K, SUBMITTED } from '../../behaviour/world.ts';
import * as build from '../../harness/builders.ts';

export const edit = build.merge;
export const condition = (type, reason?, message?) => ({ type, status: 'True', reason, message });
const ownedBy = (uid) => [{ uid, controller: true }];

export function job(id, { kind = 'Job', queue = 'red', suspend = false } = {}) {
  const labels = { [JOB_ID]: id, [`${K}/queue-name`]: queue };
  return { kind, metadata: { name: id, uid: id, labels, annotations: { [SUBMITTED]: kind } }, spec: { suspend } };
}

export function pod(
  id,
  { name = `${id}-0`, cpu = 1, node = 'north-0', gate = '', isBare = false, pool = 'north' } = {},
) {
  const isBound = node && !gate;
  const spec = { nodeName: isBound ? node : undefined, schedulingGates: gate ? [{ name: `${K}/${gate}` }] : undefined };
  return edit(build.pod({ name, cpu, labels: { [JOB_ID]: id }, nodeSelector: { pool }, spec }), {
    metadata: isBare ? job(id, { kind: 'Pod' }).metadata : { uid: name, ownerReferences: ownedBy(id) },
    status: { phase: isBound ? 'Running' : 'Pending' },
  });
}

export function waiting(id, { queue = 'red', priority = 0, cpu = 1 } = {}) {
  const metadata = { uid: `workload-${id}`, ownerReferences: ownedBy(id) };
  return edit(build.workload({ name: id, queue, priority, cpu }), { metadata });
}

export function admitted(id, options = {}, conditions = [condition('PodsReady')]) {
  const admission = { podSetAssignments: [{ count: 1, flavors: { cpu: 'north' } }] };
  return edit(waiting(id, options), { status: { admission, conditions } });
}

export const evicted = (id, reason, message = '', options = {}) =>
  admitted(id, options, [condition('Evicted', reason, message)]);

export function queue(name, totals, spec = {}) {
  const flavorsReservation = Object.entries(totals).map(([name, total]) => ({
    name,
    resources: [{ name: 'cpu', total }],
  }));
  return { kind: 'ClusterQueue', metadata: { name, uid: name }, spec, status: { flavorsReservation } };
}

export const cordoned = (name) => ({ kind: 'Node', metadata: { name, uid: name }, spec: { unschedulable: true } });
