import type { Taint } from '../../api/core.ts';
import type { Labels } from '../../api/meta.ts';
import type { Amounts } from '../../api/quantity.ts';
import { LayeredSet } from './layer.ts';
import type { Occupant } from './ledger.ts';

export interface NodeInfo {
  readonly name: string;
  readonly index: number;
  /** Without those of hidden layers. */
  readonly occupants: ReadonlySet<Occupant>;
  /** False while pods name a node that is not, or no longer, in the cluster. */
  present: boolean;
  labels: Labels;
  taints: readonly Taint[];
  unschedulable: boolean;
  /** No filter reads this. It decides only whether the node is part of a Topology. */
  isReady: boolean;
  allocatable: Amounts;
  /** Devices that are unhealthy count here, and not in what is allocatable. No filter reads this. */
  capacity: Amounts;
  /** The ledger's `nodesVersion` when any of the above last changed. */
  version: number;
}

/** The ledger's own record of a node, which also has the hidden occupants. */
export class LedgerNode implements NodeInfo {
  readonly name: string;
  readonly index: number;
  readonly contents = new LayeredSet();
  present = false;
  labels: Labels = {};
  taints: readonly Taint[] = [];
  unschedulable = false;
  isReady = false;
  allocatable: Amounts = new Map();
  capacity: Amounts = new Map();
  version = 0;
  /** A what-if has hidden all but its permanent occupants and those of layers. */
  isEmptied = false;

  constructor(name: string, index: number) {
    this.name = name;
    this.index = index;
  }

  get occupants(): ReadonlySet<Occupant> {
    const { shown } = this.contents;
    return this.isEmptied ? new Set(shown.values().filter((occupant) => this.keeps(occupant))) : shown;
  }

  /** Whether an occupant stays while the node is emptied. */
  keeps(occupant: Occupant): boolean {
    return occupant.permanent === true || this.contents.layerOf(occupant) !== undefined;
  }
}
