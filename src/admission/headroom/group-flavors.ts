/** Whether one of Cluster Autoscaler's groups adds nodes to a flavor, as far as names tell. */
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import { type Labels, own } from '../../api/meta.ts';
import { nodeGroupsListedBy } from '../../api/validation/resource-flavor.ts';
import { GKE_LABEL, type GroupName, hasPoolLabel } from './group-names.ts';

/** `listed` and `ruledOut` are sure. The others are hints. */
export type Tie = 'listed' | 'named' | 'unknown' | 'namedElsewhere' | 'ruledOut';

export class GroupFlavors {
  readonly #id: string;
  readonly #name: GroupName;
  /** The flavors that list the group, and those that are named like it. */
  readonly #listing: readonly ResourceFlavor[];
  readonly #alike: readonly ResourceFlavor[];

  constructor(id: string, name: GroupName, flavors: readonly ResourceFlavor[]) {
    this.#id = id;
    this.#name = name;
    this.#listing = flavors.filter((flavor) => this.#isListedBy(flavor));
    this.#alike = flavors.filter((flavor) => this.#isNamedIn([flavor], flavor.spec?.nodeLabels ?? {}));
  }

  /** `selector` is a pod's, with the labels of its flavors. */
  tieTo(flavors: readonly ResourceFlavor[], selector: Labels = {}): Tie {
    const listed = flavors.map((flavor) => this.#isListedBy(flavor));
    const byLabel = Object.entries(selector).map(([key, value]) => hasPoolLabel(this.#name, key, value));
    if (listed.includes(false) || byLabel.includes(false)) return 'ruledOut';
    if (listed.includes(true)) return 'listed';
    const conflicts = ({ spec }: ResourceFlavor): boolean =>
      Object.entries(spec?.nodeLabels ?? {}).some(([key, value]) => (own(selector, key) ?? value) !== value);
    if (this.#listing.length > 0 && this.#listing.every(conflicts)) return 'ruledOut';
    if (this.#isNamedIn(flavors, selector)) return 'named';
    return this.#alike.length > 0 && this.#alike.every(conflicts) ? 'namedElsewhere' : 'unknown';
  }

  /** Whether one entry of a flavor's annotation stands for the group. */
  answersTo(pattern: string): boolean {
    const { short, pool } = this.#name;
    return (
      [this.#id, short, pool].some((name) => matchesGlob(pattern, name)) ||
      hasPoolLabel(this.#name, GKE_LABEL, pattern) === true
    );
  }

  /** Undefined for a flavor without the annotation. */
  #isListedBy(flavor: ResourceFlavor): boolean | undefined {
    return nodeGroupsListedBy(flavor)?.some((pattern) => this.answersTo(pattern));
  }

  #isNamedIn(flavors: readonly ResourceFlavor[], labels: Labels): boolean {
    const { pool } = this.#name;
    return (
      flavors.some(({ metadata }) => metadata.name === pool) ||
      Object.entries(labels).some(([key, value]) => value === pool || hasPoolLabel(this.#name, key, value))
    );
  }
}

/** `*` stands for any text. */
function matchesGlob(pattern: string, text: string): boolean {
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return text === first;
  let from = text.startsWith(first) ? first.length : Infinity;
  for (const part of middle) {
    const at = text.indexOf(part, from);
    from = at < 0 || from > text.length ? Infinity : at + part.length;
  }
  return from <= text.length - last.length && text.endsWith(last);
}
