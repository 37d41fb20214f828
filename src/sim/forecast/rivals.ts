/** Which Workloads can be in another's way. It only chooses whom an estimate names: the times come from the core. */
import { type Catalog, flavorNamesOf, type Snapshot } from '../../admission/index.ts';

export class Rivals {
  readonly #catalog: Catalog;
  readonly #roots = new Map<string, string>();
  readonly #snapshot: Snapshot;
  readonly #nodes = new Map<string, ReadonlySet<string>>();

  constructor(catalog: Catalog, snapshot: Snapshot) {
    this.#catalog = catalog;
    this.#snapshot = snapshot;
  }

  /** Those among the Workloads whose ClusterQueues share quota with this one or, if it lacks room, may share nodes. */
  among<T extends { readonly queue: string }>(workloads: readonly T[], queue: string, lacksRoom: boolean): T[] {
    const root = this.#rootOf(queue);
    const flavors = this.#flavorsOf(queue);
    const verdicts = new Map<string, boolean>();
    const rivals = workloads.filter(({ queue: other }) => {
      const isRival =
        verdicts.get(other) ??
        ((lacksRoom || this.#rootOf(other) === root) && this.#flavorsOf(other).some((name) => flavors.includes(name)));
      verdicts.set(other, isRival);
      return isRival;
    });
    if (rivals.length > 0 || !lacksRoom) return rivals;
    // Two flavors may select the same nodes.
    const shares = (flavor: string): boolean =>
      flavors.some((own) => !this.#nodesOf(own).isDisjointFrom(this.#nodesOf(flavor)));
    const sharing = new Set([...verdicts.keys()].filter((other) => this.#flavorsOf(other).some(shares)));
    return workloads.filter(({ queue: other }) => sharing.has(other));
  }

  #nodesOf(flavor: string): ReadonlySet<string> {
    const known = this.#nodes.get(flavor);
    if (known) return known;
    const wanted = Object.entries(this.#catalog.flavors.get(flavor)?.spec?.nodeLabels ?? {});
    const nodes = new Set<string>();
    for (const event of this.#snapshot.events)
      if (event.kind === 'Node' && wanted.every(([label, value]) => event.object?.metadata.labels?.[label] === value))
        nodes.add(event.key);
    this.#nodes.set(flavor, nodes);
    return nodes;
  }

  #flavorsOf(queue: string): string[] {
    return flavorNamesOf(this.#catalog.clusterQueues.get(queue)?.spec ?? {});
  }

  #rootOf(queue: string): string {
    const known = this.#roots.get(queue);
    if (known !== undefined) return known;
    const { clusterQueues, cohorts } = this.#catalog;
    const path = new Set<string>();
    for (let name = clusterQueues.get(queue)?.spec?.cohortName; name && !path.has(name); ) {
      path.add(name);
      name = cohorts.get(name)?.spec?.parentName;
    }
    const root = path.size > 0 ? `cohort ${[...path].at(-1)}` : `queue ${queue}`;
    this.#roots.set(queue, root);
    return root;
  }
}
