import { counted, label, some } from '../../reports/job-ref.ts';
import type { FlavorRoom, NodeRoom, Size } from '../../reports/view/flavor-room.ts';
import { columns, type Line } from '../terminal.ts';
import { readable } from './amounts.ts';
import { bar } from './bar.ts';
import { headroomLines } from './headroom.ts';
import { holdText } from './times.ts';

export function roomLines(flavors: readonly FlavorRoom[], withNodes: boolean, here: string, now: number): Line[] {
  return flavors.flatMap((room, index) => [...(index > 0 ? [[]] : []), ...flavorLines(room, withNodes, here, now)]);
}

function flavorLines(room: FlavorRoom, withNodes: boolean, here: string, now: number): Line[] {
  const { flavor, resources, largestPod, largestEver, nodes, holds, headroom } = room;
  const unusable = nodes.filter(({ obstacle }) => obstacle);
  const why = some(
    unusable.map(({ name, obstacle }) => `${name} ${obstacle}`),
    2,
  );
  const head: Line = [
    'Flavor ',
    ['bold', flavor],
    `: ${counted(nodes.length - unusable.length, 'usable node')}`,
    why && ` (${why})`,
  ];
  const others = largestPod && largestPod.count > 1 ? ` or ${counted(largestPod.count - 1, 'other node')}` : '';
  const largest: Line[] = [
    [['dim', 'Largest pod now'], largestPod ? `${sizeText(largestPod.size)}, on ${largestPod.node}${others}` : 'none'],
    [['dim', 'On an empty node'], largestEver ? sizeText(largestEver) : 'none'],
  ];
  const totals = resources.map(
    ({ resource, free, allocatable, ratio }): Line => [
      resource,
      bar(ratio),
      `${readable(resource, free)} of ${readable(resource, allocatable)} free`,
    ],
  );
  const titles: Line = ['NODE', ...resources.map(({ resource }) => `${resource} FREE`), ''].map((title) => [
    'dim',
    title,
  ]);
  const holdersOf = ({ name }: NodeRoom): string[] =>
    holds.filter((hold) => hold.nodes.includes(name)).map(({ job }) => label(job, here));
  const body = [
    ...(unusable.length < nodes.length ? [...columns(totals), ...columns(largest)] : []),
    ...holds.map((hold): Line => [['magenta', holdText(hold, here, now)]]),
    ...(headroom ? headroomLines(headroom) : []),
    ...(withNodes && nodes.length > 0
      ? [[], ...columns([titles, ...nodes.map((node) => nodeRow(node, holdersOf(node)))])]
      : []),
  ];
  return [head, ...body.map((line) => ['  ', ...line])];
}

function nodeRow({ name, obstacle, free, allocatable }: NodeRoom, holders: readonly string[]): Line {
  const cells = free.map(
    ({ resource, amount }, i) => `${readable(resource, amount)}/${readable(resource, allocatable[i]?.amount ?? '0')}`,
  );
  return [name, ...cells, ['yellow', obstacle ?? (holders.length > 0 ? `is held for ${some(holders)}` : '')]];
}

function sizeText(size: Size): string {
  return size.map(({ resource, amount }) => `${readable(resource, amount)} ${resource}`).join(', ');
}
