/** Which nodes belong to which of Cluster Autoscaler's groups. */
import type { GroupsReport, NodeGroupStatus } from '../../api/autoscaler-status.ts';
import type { Node } from '../../api/core.ts';
import { marksOf, readGroupName } from './group-names.ts';
import { createdAt, isLeaving, type Member } from './siblings.ts';

/** A node's creation time is in whole seconds, and the status counts nodes a little before it is written. */
const STATUS_LAG_MS = 15_000;

export interface Membership {
  readonly byGroup: ReadonlyMap<string, readonly Member[]>;
  /** The nodes whose group cannot be told, if they have one. */
  readonly others: readonly Member[];
}

export class GroupMembers {
  #names = '';
  #byMark = new Map<string, string>();
  #groupOf = new WeakMap<Node, string | undefined>();

  of({ groups }: GroupsReport, reportedAt: number, nodes: readonly Member[]): Membership {
    this.#index(groups);
    const byGroup = Map.groupBy(nodes, ({ node }) => this.#lookUp(node));
    const others = byGroup.get(undefined) ?? [];
    byGroup.delete(undefined);
    for (const { name, registered } of groups) {
      if (readGroupName(name).provider) continue;
      const members = byGroup.get(name) ?? [];
      const settled = members.filter((member) => createdAt(member) < reportedAt - STATUS_LAG_MS && !isLeaving(member));
      // A name or a label may be like a group's by chance, and then the counts disagree.
      if (settled.length <= registered) continue;
      byGroup.delete(name);
      others.push(...members);
    }
    return { byGroup: byGroup as Map<string, Member[]>, others };
  }

  #index(groups: readonly NodeGroupStatus[]): void {
    const names = groups.map(({ name }) => name);
    if (names.join() === this.#names) return;
    this.#names = names.join();
    this.#byMark = new Map(names.flatMap((name) => readGroupName(name).marks.map((mark) => [mark, name])));
    this.#groupOf = new WeakMap();
  }

  #lookUp(node: Node): string | undefined {
    if (!this.#groupOf.has(node)) {
      const mark = marksOf(node).find((each) => this.#byMark.has(each));
      this.#groupOf.set(node, this.#byMark.get(mark ?? ''));
    }
    return this.#groupOf.get(node);
  }
}
