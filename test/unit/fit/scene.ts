import { POD_SET, WORKLOAD } from '../../../src/api/keys.ts';
import { shapeOfPod } from '../../../src/fit/ledger/occupant.ts';
import { Occupancy } from '../../../src/fit/slots/occupancy.ts';
import { node, pod } from '../../harness/builders.ts';

export const OWNER = 'default/w';

export const shape = (options = {}) => shapeOfPod(pod(options));
export const podSet = (count, options, name = 'main') => ({ name, count, shape: shape(options) });

/** Nodes by name; a number is that many CPUs. */
export function scene(nodes) {
  const occupancy = new Occupancy();
  for (const [name, options] of Object.entries(nodes)) {
    occupancy.setNode(node({ name, ...(typeof options === 'number' ? { cpu: options } : options) }));
  }
  return occupancy;
}

/** A pod of pod set "main" of a Workload. */
export function member(name, options, workload = 'w') {
  return pod({
    name,
    ...options,
    labels: { [POD_SET]: 'main' },
    podAnnotations: { [WORKLOAD]: workload, ...options.podAnnotations },
  });
}

export const withMeta = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
export const terminating = (object) => withMeta(object, { deletionTimestamp: '2026-01-01T00:00:00Z' });
export const daemon = (object) => withMeta(object, { ownerReferences: [{ kind: 'DaemonSet', controller: true }] });

/** Free CPUs by node. */
export function free({ engine: { ledger } }) {
  const present = ledger.nodes.filter((each) => each.present);
  return Object.fromEntries(present.map(({ name, index }) => [name, ledger.room.column('cpu')[index] / 1000]));
}
