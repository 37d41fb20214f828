/** What a cluster has to give, against which its use is measured. */
import type { Snapshot } from '../../admission/index.ts';
import { type Amounts, amountOrZero, type Quantity } from '../../api/quantity.ts';

export interface Capacity {
  /** What the nodes that are not cordoned can allocate. Of a resource that no node has, the sum of nominal quotas. */
  readonly total: Amounts;
  /** The nominal quota of each ClusterQueue. */
  readonly quotas: ReadonlyMap<string, Amounts>;
}

export function capacityOf({ events }: Pick<Snapshot, 'events'>): Capacity {
  const [onNodes, nominal]: [Amounts, Amounts] = [new Map(), new Map()];
  const quotas = new Map<string, Amounts>();
  for (const event of events) {
    if (event.kind === 'Node' && !event.object?.spec?.unschedulable) {
      for (const [resource, quantity] of Object.entries(event.object?.status?.allocatable ?? {}))
        add(onNodes, resource, quantity);
    } else if (event.kind === 'ClusterQueue' || event.kind === 'Cohort') {
      const own: Amounts = new Map();
      const flavors = event.object?.spec?.resourceGroups?.flatMap((group) => group.flavors ?? []) ?? [];
      for (const { name, nominalQuota = 0 } of flavors.flatMap(({ resources }) => resources ?? [])) {
        add(own, name, nominalQuota);
        add(nominal, name, nominalQuota);
      }
      if (event.kind === 'ClusterQueue') quotas.set(event.key, own);
    }
  }
  return { total: new Map([...nominal, ...onNodes]), quotas };
}

function add(amounts: Amounts, resource: string, quantity: Quantity): void {
  amounts.set(resource, (amounts.get(resource) ?? 0) + amountOrZero(resource, quantity));
}
