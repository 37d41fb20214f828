/** The name of a pod's pod set in its group. It must equal Kueue's, or a group would split when controllers swap. */
import { hash } from 'node:crypto';
import type { Container, PodSpec } from '../../api/core.ts';

/** The fields that are maps. The keys of all other objects keep the order in which the API server sends them. */
const MAPS = ['requests', 'overhead', 'nodeSelector', 'matchLabels'];

export function roleHash(spec: PodSpec): string {
  return hash('sha256', encode({ spec: roleFields(spec) }, '')).slice(0, 8);
}

/** What pods of one role have in common, in alphabetical order. */
export function roleFields(spec: PodSpec): Record<string, unknown> {
  const shapes = (containers: Container[] | undefined): object[] | null =>
    orNull(containers)?.map(({ ports, resources }) => ({
      ports: orNull(ports),
      resources: { requests: orNull(resources?.requests) },
    })) ?? null;
  return {
    affinity: spec.affinity ?? null,
    containers: shapes(spec.containers),
    initContainers: shapes(spec.initContainers),
    nodeSelector: orNull(spec.nodeSelector),
    overhead: orNull(spec.overhead),
    priority: spec.priority ?? null,
    resourceClaims: orNull(spec.resourceClaims),
    ...(spec.resources && { resources: orNull(spec.resources.requests) }),
    runtimeClassName: spec.runtimeClassName ?? null,
    tolerations: orNull(spec.tolerations),
    topologySpreadConstraints: orNull(spec.topologySpreadConstraints),
  };
}

function orNull<T extends object>(collection: T | undefined): T | null {
  return collection && Object.keys(collection).length > 0 ? collection : null;
}

/** JSON as Go writes it. `JSON.stringify` would put keys that look like numbers first, and escapes less. */
function encode(value: unknown, field: string): string {
  if (typeof value !== 'object' || value === null) {
    const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
    return JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, escaped);
  }
  if (Array.isArray(value)) return `[${value.map((item) => encode(item, '')).join(',')}]`;
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  if (MAPS.includes(field)) entries.sort(([a], [b]) => (a < b ? -1 : 1));
  return `{${entries.map(([key, item]) => `${encode(key, '')}:${encode(item, key)}`).join(',')}}`;
}
