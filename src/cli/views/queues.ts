import { label } from '../../reports/job-ref.ts';
import type { QueueNode, Use, Waiter } from '../../reports/queue-tree.ts';
import { span } from '../../reports/status/summary.ts';
import { columns, type Line } from '../terminal.ts';
import { readable } from './amounts.ts';
import { bar } from './bar.ts';
import { holdText, whenText } from './times.ts';

export interface TreeOptions {
  readonly here: string;
  readonly now: number;
  readonly maxWaiters: number;
}

export function treeLines(roots: readonly QueueNode[], options: TreeOptions): Line[] {
  return roots.flatMap((root, index) => [...(index > 0 ? [[]] : []), ...branchLines(root, options)]);
}

function branchLines(node: QueueNode, options: TreeOptions): Line[] {
  const { kind, name, namespace, clusterQueue, inactive, admitted, pending, usage, waiting, holds, children } = node;
  const place = `${namespace ? ` in ${namespace}` : ''}${clusterQueue ? `, of ClusterQueue ${clusterQueue}` : ''}`;
  const shown = waiting.length > options.maxWaiters + 1 ? waiting.slice(0, options.maxWaiters) : waiting;
  const more = waiting.length - shown.length;
  const body: Line[] = [
    ...(inactive ? [[['red', inactive]] as const] : []),
    ...columns(usage.map(useRow)),
    ...columns(shown.map((waiter) => waiterRow(waiter, options))),
    ...(more > 0 ? [[['dim', `and ${more} more; name the queue to list them all`]] as const] : []),
    ...holds.map((hold): Line => [['magenta', holdText(hold, options.here, options.now)]]),
  ];
  return [
    [`${kind} `, ['bold', name || '(none)'], `${place}: ${admitted} admitted, ${pending} waiting`],
    ...body.map((line) => [children.length > 0 ? '│  ' : '   ', ...line]),
    ...children.flatMap((child, index) => {
      const [first, later] = index === children.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
      return branchLines(child, options).map((line, row) => [row === 0 ? first : later, ...line]);
    }),
  ];
}

function useRow({ flavor, resource, used, quota, borrowed = '0', ratio }: Use): Line {
  const show = (quantity: string): string => readable(resource, quantity);
  if (quota === undefined) return [flavor, resource, `${show(used)} used`];
  const figures: Line = [flavor, resource, bar(ratio ?? (used === '0' ? 0 : Infinity)), `${show(used)}/${show(quota)}`];
  return borrowed === '0' ? figures : [...figures, ['magenta', `borrows ${show(borrowed)}`]];
}

function waiterRow({ job, since, outlook, summary, place, estimate }: Waiter, { here, now }: TreeOptions): Line {
  const age = span(now - (Date.parse(since ?? '') || now));
  const text = estimate ? `${summary}; should start ${whenText(estimate, now)}` : summary;
  return [`${place ? `${place}.` : '- '} ${label(job, here)}`, age, [outlook === 'Never' ? 'red' : 'yellow', text]];
}
