/** What `berth check` reports. Ids and field names are an interface that scripts rely on. */
import type { Commands, Shell } from '../kubectl.ts';
import type { Presence, Presences } from '../presence.ts';
import type { Reader } from '../reader.ts';

export type FindingId =
  | 'crd-missing'
  | 'crd-outdated'
  | 'stored-v1beta1'
  | 'conversion-webhook'
  | 'managers-v1beta1'
  | 'config-not-found'
  | 'config-v1beta1'
  | 'config-invalid'
  | 'config-unsupported'
  | 'config-ignored'
  | 'feature-gates'
  | 'external-frameworks'
  | 'frameworks-dropped'
  | 'lease-not-shared'
  | 'multikueue-queues'
  | 'multikueue-setup'
  | 'multikueue-jobs'
  | 'multikueue-worker'
  | 'device-claims'
  | 'elastic-jobs'
  | 'queue-unsupported'
  | 'workload-unsupported'
  | 'job-unsupported'
  | 'kueue-webhooks'
  | 'kueue-running'
  | 'visibility-api'
  | 'berth-not-ready'
  | 'berth-leftovers'
  | 'flavor-without-nodes'
  | 'autoscaler-status-stale'
  | 'autoscaler-status-unreadable'
  | 'node-group-untied'
  | 'node-group-unknown';

/** A step is a part of the swap that is still to come, and does no harm while Kueue runs. */
export const SEVERITIES = ['blocker', 'step', 'warning'] as const;
export type Severity = (typeof SEVERITIES)[number];

export interface Finding extends Commands {
  readonly id: FindingId;
  readonly severity: Severity;
  readonly message: string;
  /** The objects or settings concerned, one a line. */
  readonly subjects: readonly string[];
  readonly remedy: string;
}

export interface CheckContext extends Presences {
  readonly reader: Reader;
  readonly shell: Shell;
}

/** Nothing is found if it concerns nothing. */
export function finding(
  id: FindingId,
  severity: Severity,
  subjects: readonly string[],
  { message, remedy, commands = [], undo = [] }: Pick<Finding, 'message' | 'remedy'> & Partial<Commands>,
): Finding[] {
  return subjects.length > 0 ? [{ id, severity, message, subjects, remedy, commands, undo }] : [];
}

/** The severity of something that only a running Kueue can serve. */
export function onceStopped(kueue: Presence): Severity {
  return kueue.state === 'stopped' ? 'blocker' : 'step';
}
