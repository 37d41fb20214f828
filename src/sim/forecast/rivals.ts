/**
 * Which Workloads can be in another's way. It only chooses whom an estimate names, and when a run gives up: the times
 * come from the core.
 */
import { type Catalog, flavorNamesOf, type Snapshot } from '../../admission/index.ts';

export class Rivals {
  readonly #catalog: Catalog;
  readonly #roots = new Map<string, string>();
  readonly #snapshot: Snapshot;
  readonly #nodes = new Map<string, ReadonlySet<string>>();
  #limited: ReadonlySet<string> | undefined;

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
    const sharing = new Set([...verdicts.keys()].filter((other) => this.#shareNodes(queue, other)));
    return workloads.filter(({ queue: other }) => sharing.has(other));
  }

  /** Unlike `among`, it errs on the side of yes. */
  anyMayMatter(workloads: readonly { readonly queue: string }[], queue: string, lacksRoom: boolean): boolean {
    return [...new Set(workloads.map((each) => each.queue))].some(
      (other) => this.#rootOf(other) === this.#rootOf(queue) || (lacksRoom && this.#shareNodes(queue, other)),
    );
  }

  /** Whether the Workload's namespace has a ResourceQuota, and one of the others. */
  sharesResourceQuota(key: string, others: readonly { readonly key: string }[]): boolean {
    this.#limited ??= new Set(
      this.#snapshot.events.flatMap((event) => (event.kind === 'ResourceQuota' ? namespaceIn(event.key) : [])),
    );
    const namespace = namespaceIn(key);
    return this.#limited.has(namespace) && others.some((other) => namespaceIn(other.key) === namespace);
  }

  #shareNodes(queue: string, other: string): boolean {
    const overlap = (a: string, b: string): boolean => a === b || !this.#nodesOf(a).isDisjointFrom(this.#nodesOf(b));
    return this.#flavorsOf(queue).some((a) => this.#flavorsOf(other).some((b) => overlap(a, b)));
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

function namespaceIn(key: string): string {
  return key.slice(0, key.indexOf('/'));
}
