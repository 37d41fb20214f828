/** What `berth check` found, as text. */

import type { AutoscalerStatusView } from '../../reports/view/headroom.ts';
import type { Finding, Severity } from '../swap/check/finding.ts';
import type { FlavorRow } from '../swap/check/flavors.ts';
import type { Presence, Product } from '../swap/presence.ts';
import { columns, type Line, type Style } from '../terminal.ts';
import { statusLine } from './headroom.ts';
import { firstOf } from './listing.ts';

export interface CheckReport {
  readonly verdict: 'clear' | 'blocked' | 'incomplete';
  readonly controllers: Readonly<Record<Product, Presence['state']>>;
  /** Where the configuration that was judged came from. */
  readonly configuration: string | null;
  readonly findings: readonly Finding[];
  readonly flavors: readonly FlavorRow[];
  readonly autoscalerStatus: AutoscalerStatusView | null;
  /** What could not be read, for another reason than permission. */
  readonly failures: readonly { object: string; message: string }[];
}

const COLOURS: Record<Severity, Style> = { blocker: 'red', step: 'blue', warning: 'yellow' };
const STATES: Record<Presence['state'], string> = { running: 'runs', stopped: 'does not run', unknown: 'may run' };
const SHOWN_QUEUES = 3;

export function checkLines(report: CheckReport): Line[] {
  const { controllers, configuration, findings, flavors, autoscalerStatus, failures } = report;
  return [
    [
      `Kueue ${STATES[controllers.kueue]}. Berth ${STATES[controllers.berth]}. Configuration: ${configuration ?? 'none seen'}`,
    ],
    ...findings.flatMap(findingLines),
    ...flavorLines(flavors),
    ...(autoscalerStatus?.state === 'current' ? [statusLine(autoscalerStatus)] : []),
    [],
    ...failures.map(({ object, message }): Line => [['red', 'Could not read'], ` ${object}: ${message}`]),
    verdictLine(report),
  ];
}

function findingLines({ id, severity, message, subjects, remedy, commands, undo }: Finding): Line[] {
  return [
    [],
    [[COLOURS[severity], severity], ' ', ['bold', id], `: ${message}`],
    ...firstOf(subjects, (subject) => [[`  - ${subject}`]]),
    [`  Remedy: ${remedy}`],
    ...firstOf(commands, (command) => [['    ', ['cyan', command]]]),
    ...(undo.length > 0 ? [['  To undo:']] : []),
    ...firstOf(undo, (command) => [['    ', ['dim', command]]]),
  ];
}

function flavorLines(flavors: readonly FlavorRow[]): Line[] {
  if (flavors.length === 0) return [];
  const rows = flavors.map(({ name, capacity, nodes, clusterQueues, message }) => {
    const rest = clusterQueues.length - SHOWN_QUEUES;
    const queues = clusterQueues.slice(0, SHOWN_QUEUES).join(',') + (rest > 0 ? ` +${rest}` : '');
    return [name, capacity, `${nodes ?? '?'}`, queues || '<none>', message];
  });
  return [[], ...columns([['FLAVOR', 'CAPACITY', 'NODES', 'CLUSTERQUEUES', 'WHY'], ...rows])];
}

function verdictLine({ verdict, findings }: CheckReport): Line {
  const count = (severity: Severity): number => findings.filter((each) => each.severity === severity).length;
  if (verdict === 'blocked') return [['red', `${count('blocker')} blocker(s) found.`]];
  if (verdict === 'incomplete') return [['yellow', 'The check is incomplete: what was not seen may stop a swap.']];
  return [['green', 'Nothing stops a swap.'], count('step') > 0 ? ` It has ${count('step')} step(s) to go.` : ''];
}
