/** The settings that Berth parses but does not act on. None is ignored in silence. */
import { formatPath, type Written, writtenAt } from '../../api/configuration/index.ts';
import type { FieldError } from '../../api/meta.ts';
import { GATE_DEFAULTS } from './feature-gates.ts';

export interface Finding extends FieldError {
  /** Fatal where going on without the setting would change who is admitted or what is kept. */
  effect: 'warning' | 'fatal';
}

/** Though not the defaults, these are how Berth behaves. */
const MATCHED_GATES = ['SparkApplicationIntegration=true', 'VisibilityOnDemand=false'];

interface Row {
  path: string;
  /** What to say about the value that the file gives, which may be of any type. */
  judge(value: unknown, path: string): Finding[];
}

const TABLE: readonly Row[] = [
  warning('visibilityServer', 'Berth does not serve the visibility API'),
  warning(
    'pprofBindAddress',
    'use NODE_OPTIONS=--cpu-prof to profile Berth',
    (value) => !['', '0'].includes(`${value}`),
  ),
  warning('controller.groupKindConcurrency', 'clientConnection alone bounds the rate of work'),
  warning('metrics.customLabels', 'metrics carry their standard labels only', hasEntries),
  warning('multiKueue', 'Berth does not dispatch jobs to other clusters'),
  { path: 'featureGates', judge: judgeGates },
  fatal('resources.deviceClassMappings', 'device claims would not count against quota', hasEntries),
];

export function unsupportedSettings(written: Written): Finding[] {
  return TABLE.flatMap(({ path, judge }) => {
    const value = writtenAt(written, path);
    return value === undefined ? [] : judge(value, path);
  });
}

function warning(path: string, why: string, matters = (_value: unknown): boolean => true): Row {
  const finding: Finding = { effect: 'warning', path, message: `is ignored; ${why}` };
  return { path, judge: (value) => (matters(value) ? [finding] : []) };
}

function fatal(path: string, harm: string, matters = (_value: unknown): boolean => true): Row {
  const finding: Finding = {
    effect: 'fatal',
    path,
    message: `is not supported (${harm}); remove it to run without it`,
  };
  return { path, judge: (value) => (matters(value) ? [finding] : []) };
}

function hasEntries(value: unknown): boolean {
  return Object.keys(Object(value)).length > 0;
}

function judgeGates(value: unknown, parent: string): Finding[] {
  if (typeof value !== 'object' || Array.isArray(value)) return [];
  return Object.entries(Object(value)).map(([name, enabled]): Finding => {
    const path = formatPath([parent, name]);
    const fallback = GATE_DEFAULTS.get(name);
    if (fallback === undefined) return { effect: 'fatal', path, message: 'is not a known feature gate' };
    if (fallback === enabled || MATCHED_GATES.includes(`${name}=${enabled}`))
      return { effect: 'warning', path, message: 'is ignored; Berth has no feature gates' };
    return { effect: 'fatal', path, message: `is not supported except at its default, ${fallback}; remove it` };
  });
}
