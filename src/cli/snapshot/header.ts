/** The documents of a snapshot that are no objects of the cluster: when it was taken, and the controller's settings. */
import type { Configuration } from '../../api/configuration/index.ts';
import { CONFIG_API_VERSION } from '../../api/configuration/schema.ts';
import { formatDuration } from '../../api/duration.ts';
import { timestamp } from '../../api/meta.ts';
import { check, listOf, mapOf, object, text, where } from '../../api/validation/shape.ts';
import { messageOf } from '../../kube/errors.ts';
import { tuningOf } from '../cluster/policy.ts';
import { type Document, type FiledDocument, unreadable } from '../files.ts';
import { TUNING, type Tuning } from '../settings/flags.ts';

const TYPE = { apiVersion: 'berth.dev/v1', kind: 'Snapshot' };

export interface Header {
  readonly takenAt: number;
  readonly tuning: Tuning;
  /** What the snapshot lacks. */
  readonly notes: readonly string[];
}

const shape = object(
  { takenAt: where((value) => Date.parse(String(value)) >= 0, 'must be an RFC 3339 time') },
  { flags: mapOf(text, text), notes: listOf(text) },
);

export function isHeader({ document }: FiledDocument): boolean {
  return document.apiVersion === TYPE.apiVersion && document.kind === TYPE.kind;
}

export function headerDocument({ takenAt, tuning, notes }: Header): Document {
  const flags = Object.entries(TUNING).flatMap(([setting, option]) => {
    const value = tuning[setting as keyof Tuning];
    const isDuration = setting.endsWith('Ms');
    if (value === Infinity || value === option.defaultValue) return [];
    return [[option.name(), isDuration ? durationText(Number(value)) : String(value)]];
  });
  return { ...TYPE, takenAt: timestamp(takenAt), flags: Object.fromEntries(flags), notes };
}

export function headerIn({ file, document }: FiledDocument): Header {
  const errors = check(shape, document).map(({ path, message }) => `${TYPE.kind}: ${path}: ${message}`);
  if (errors.length > 0) throw unreadable(file, ...errors);
  const { takenAt, flags = {}, notes = [] } = document as { takenAt: string; flags?: object; notes?: string[] };
  const args = Object.entries(flags).map(([name, value]) => {
    const option = Object.values(TUNING).find((each) => each.name() === name);
    try {
      if (!option) throw new Error('is not a flag of the controller');
      option.parseArg?.(value, undefined);
    } catch (error) {
      throw unreadable(file, `${TYPE.kind}: flags.${name}: ${messageOf(error)}`);
    }
    return `--${name}=${value}`;
  });
  return { takenAt: Date.parse(takenAt), tuning: tuningOf(args), notes };
}

/** Only what bears on admission. The rest names Secrets, hosts and paths. */
export function configurationDocument(config: Configuration): Document {
  const { namespace, manageJobsWithoutQueueName, managedJobsNamespaceSelector, integrations, fairSharing } = config;
  const { waitForPodsReady: wait, admissionFairSharing: usage } = config;
  const { quotaCheckStrategy, excludeResourcePrefixes, transformations } = config.resources;
  return {
    apiVersion: CONFIG_API_VERSION,
    kind: 'Configuration',
    ...{ namespace, manageJobsWithoutQueueName, managedJobsNamespaceSelector, integrations, fairSharing },
    waitForPodsReady: {
      ...wait,
      timeout: durationText(wait.timeout),
      recoveryTimeout: durationText(wait.recoveryTimeout),
    },
    admissionFairSharing: usage && {
      ...usage,
      usageHalfLifeTime: durationText(usage.usageHalfLifeTime),
      usageSamplingInterval: durationText(usage.usageSamplingInterval),
    },
    resources: { quotaCheckStrategy, excludeResourcePrefixes, transformations },
  };
}

function durationText(ms: number): string {
  return ms % 1000 === 0 ? formatDuration(ms) : `${ms}ms`;
}
