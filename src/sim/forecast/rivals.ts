/** Which Workloads can be in another's way. It only chooses whom an estimate names: the times come from the core. */
import { type Catalog, flavorNamesOf } from '../../admission/index.ts';

export class Rivals {
  readonly #catalog: Catalog;
  readonly #roots = new Map<string, string>();

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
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
    // Two flavors may select the same nodes.
    return rivals.length === 0 && lacksRoom ? [...workloads] : rivals;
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
