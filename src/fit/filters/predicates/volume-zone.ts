import type { PodShape } from '../../model/shape.ts';
import type { NodeFilter, View } from '../filter.ts';

const ZONE = 'topology.kubernetes.io/zone';
const REGION = 'topology.kubernetes.io/region';

/** Each label of a volume, with the label that stands in for it on a node that lacks it. */
const LABELS = [
  ['failure-domain.beta.kubernetes.io/zone', ZONE],
  ['failure-domain.beta.kubernetes.io/region', REGION],
  [ZONE, ZONE],
  [REGION, REGION],
] as const;

/** A volume's zone and region labels must include the node's, unless the node has none at all. */
export function volumeZone(shape: PodShape, { storage, ledger }: View): NodeFilter | undefined {
  const demands = storage.claimsOf(shape).flatMap((use) => {
    // kube-scheduler does not look at ephemeral volumes here.
    const labels = use.state === 'bound' && !use.ephemeral ? storage.volumeOf(use.claim)?.metadata.labels : undefined;
    const cause = `claim ${JSON.stringify(use.name)} is in another zone`;
    return LABELS.map(([key, standIn]) => ({ key, standIn, cause, values: valuesIn(labels?.[key]) })).filter(
      ({ values }) => values.length > 0,
    );
  });
  if (demands.length === 0) return undefined;
  return {
    predicate: 'VolumeZone',
    test({ labels }) {
      ledger.budget.count(2 + demands.length);
      if (LABELS.every(([key]) => labels[key] === undefined)) return undefined;
      const unmet = demands.find(({ key, standIn, values }) => !values.includes(labels[key] ?? labels[standIn] ?? ''));
      return unmet && [unmet.cause];
    },
  };
}

/** A list with an empty entry is ignored as a whole. */
function valuesIn(label = ''): string[] {
  const values = label.split('__');
  return values.includes('') ? [] : values;
}
