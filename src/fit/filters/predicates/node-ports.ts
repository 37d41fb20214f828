import type { ContainerPort, PodSpec } from '../../../api/core.ts';
import { isSidecar } from '../../../api/pod-requests.ts';
import type { NodeInfo } from '../../ledger/ledger.ts';
import type { PodShape } from '../../model/shape.ts';
import { type FilterFactory, isSeen, type View } from '../filter.ts';

const ANY_ADDRESS = '0.0.0.0';
/** The work of looking up a port, or the ports of a pod. */
const PORT_WORK = 3;

const portsBySpec = new WeakMap<PodSpec, ContainerPort[]>();
/** The ports that are taken on each node. The pod sets of a gang share them, so that each node is read once. */
const takenByGang = new WeakMap<readonly PodShape[], Map<NodeInfo, ContainerPort[]>>();

export const nodePorts: FilterFactory = ({ spec }, view, gang) => {
  const wanted = hostPortsOf(spec);
  if (wanted.length === 0) return undefined;
  const byNumber = Map.groupBy(wanted, ({ hostPort }) => hostPort);
  view.ledger.budget.count(PORT_WORK * wanted.length);
  /** One of the pod's own ports that clashes with one of these. */
  const firstClash = (taken: readonly ContainerPort[]): ContainerPort | undefined => {
    view.ledger.budget.count(PORT_WORK + taken.length);
    if (taken.length === 0) return undefined;
    for (const theirs of taken) {
      const port = byNumber.get(theirs.hostPort)?.find((mine) => clash(mine, theirs));
      if (port) return port;
    }
    return undefined;
  };
  const takenByNode = takenByGang.get(gang) ?? new Map<NodeInfo, ContainerPort[]>();
  takenByGang.set(gang, takenByNode);
  /** Of each shape of the gang that it clashes with, the port and the number of pods on each node. */
  const rivals: { port: ContainerPort; pods: Map<NodeInfo, number> }[] = [];
  return {
    predicate: 'NodePorts',
    test(node) {
      if (!takenByNode.has(node)) takenByNode.set(node, takenOn(view, node));
      const port = firstClash(takenByNode.get(node) ?? []) ?? rivals.find(({ pods }) => pods.get(node))?.port;
      return port && [`host port ${port.hostPort} is taken`];
    },
    // Two pods of one set always clash.
    inARow: () => 1,
    tracker(other) {
      const port = firstClash(hostPortsOf(other.spec));
      if (!port) return undefined;
      const pods = new Map<NodeInfo, number>();
      rivals.push({ port, pods });
      return (node, change) => pods.set(node, (pods.get(node) ?? 0) + change);
    },
    limit(capacity) {
      for (const node of capacity.keys()) capacity.set(node, 1);
      return capacity.size;
    },
  };
};

function takenOn(view: View, { occupants }: NodeInfo): ContainerPort[] {
  const taken: ContainerPort[] = [];
  for (const occupant of occupants) {
    view.ledger.budget.count(PORT_WORK);
    if (isSeen(view, occupant)) for (const port of hostPortsOf(occupant.shape.spec)) taken.push(port);
  }
  return taken;
}

/** An init container that is no sidecar has ended by the time its port could matter. */
export function hostPortsOf(spec: PodSpec): ContainerPort[] {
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
