import type { ContainerPort, PodSpec } from '../../../api/core.ts';
import { isSidecar } from '../../../api/pod-requests.ts';
import { type FilterFactory, isSeen } from '../filter.ts';

const ANY_ADDRESS = '0.0.0.0';
const portsBySpec = new WeakMap<PodSpec, ContainerPort[]>();

export const nodePorts: FilterFactory = ({ spec }, view) => {
  const wanted = hostPortsOf(spec);
  if (wanted.length === 0) return undefined;
  return {
    predicate: 'NodePorts',
    test(node) {
      for (const occupant of node.occupants) {
        const taken = isSeen(view, occupant) ? hostPortsOf(occupant.shape.spec) : [];
        const port = taken.length > 0 && wanted.find((mine) => taken.some((theirs) => clash(mine, theirs)));
        if (port) return [`host port ${port.hostPort} is taken`];
      }
      return undefined;
    },
    // Two pods of one set always clash.
    limit(capacity) {
      for (const node of capacity.keys()) capacity.set(node, 1);
      return capacity.size;
    },
  };
};

/** An init container that is no sidecar has ended by the time its port could matter. */
function hostPortsOf(spec: PodSpec): ContainerPort[] {
  let ports = portsBySpec.get(spec);
  if (!ports) {
    const running = [...(spec.initContainers ?? []).filter(isSidecar), ...spec.containers];
    ports = running.flatMap((container) => container.ports ?? []).filter(({ hostPort = 0 }) => hostPort > 0);
    portsBySpec.set(spec, ports);
  }
  return ports;
}

function clash(a: ContainerPort, b: ContainerPort): boolean {
  const [first, second] = [a.hostIP || ANY_ADDRESS, b.hostIP || ANY_ADDRESS];
  const shareAddress = first === second || first === ANY_ADDRESS || second === ANY_ADDRESS;
  return shareAddress && a.hostPort === b.hostPort && (a.protocol || 'TCP') === (b.protocol || 'TCP');
}
