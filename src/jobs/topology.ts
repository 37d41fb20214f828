/** The annotations by which a pod template asks to be placed by topology. */
import type { PodTemplate } from '../api/core.ts';
import { POD_INDEX_OFFSET } from '../api/keys.ts';
import type { FieldError, Labels } from '../api/meta.ts';
import { slicesOf, type TopologyRequest } from '../api/topology.ts';
import { isLabelKey } from '../api/validation/index.ts';

const REQUIRED = 'kueue.x-k8s.io/podset-required-topology';
const PREFERRED = 'kueue.x-k8s.io/podset-preferred-topology';
const UNCONSTRAINED = 'kueue.x-k8s.io/podset-unconstrained-topology';
const SLICE_LEVEL = 'kueue.x-k8s.io/podset-slice-required-topology';
const SLICE_SIZE = 'kueue.x-k8s.io/podset-slice-size';
const SLICE_LAYERS = 'kueue.x-k8s.io/podset-slice-required-topology-constraints';
const GROUP = 'kueue.x-k8s.io/podset-group-name';

const MAX_LAYERS = 3;
/** The Workload's schema allows no longer level. */
const MAX_LEVEL = 63;
const BOOLEANS = /^(1|t|T|TRUE|true|True|0|f|F|FALSE|false|False)$/;

/** The labels that give a pod its rank. */
export type Ranks = Pick<TopologyRequest, 'podIndexLabel' | 'subGroupIndexLabel' | 'subGroupCount'>;

interface Annotated {
  readonly name: string;
  readonly count: number;
  readonly template: PodTemplate;
}

type Layers = NonNullable<TopologyRequest['podsetSliceRequiredTopologyConstraints']>;

/** What `topologyErrors` would refuse is left out. */
export function topologyRequestOf({ metadata }: PodTemplate, ranks: Ranks = {}): TopologyRequest | undefined {
  const said = metadata?.annotations ?? {};
  const level = said[REQUIRED] ?? said[PREFERRED];
  const layers = layersIn(said);
  const size = layers || said[SLICE_LEVEL] === undefined ? undefined : wholeNumber(said[SLICE_SIZE]);
  const request: TopologyRequest = {
    required: said[REQUIRED],
    preferred: said[REQUIRED] === undefined ? level : undefined,
    unconstrained:
      level === undefined && said[UNCONSTRAINED] !== undefined ? /^[1tT]/.test(said[UNCONSTRAINED]) : undefined,
    podSetGroupName: level === undefined ? undefined : said[GROUP],
    podSetSliceRequiredTopology: size ? said[SLICE_LEVEL] : undefined,
    podSetSliceSize: size || undefined,
    podsetSliceRequiredTopologyConstraints: layers,
    ...ranks,
  };
  const present = Object.entries(request).filter(([, value]) => value !== undefined);
  return present.length > 0 ? Object.fromEntries(present) : undefined;
}

export function topologyErrors(sets: readonly Annotated[], path = 'spec'): FieldError[] {
  const at = (name: string, key: string): string => `${path}: pod set ${name}: annotations[${key}]`;
  return sets.flatMap((set) =>
    [...ownErrors(set), ...groupErrors(set, sets)].map(([key, message]) => ({ path: at(set.name, key), message })),
  );
}

function* ownErrors({ count, template }: Annotated): Generator<[key: string, message: string]> {
  const said = template.metadata?.annotations ?? {};
  const has = (key: string): boolean => said[key] !== undefined;
  const [first, second] = [REQUIRED, PREFERRED, UNCONSTRAINED].filter(has);
  if (second) yield [second, `cannot be combined with ${first}`];
  for (const key of [REQUIRED, PREFERRED, SLICE_LEVEL].filter(has)) {
    if (!isLevel(said[key])) yield [key, `must be the key of a node label, of at most ${MAX_LEVEL} characters`];
  }
  if (!BOOLEANS.test(said[UNCONSTRAINED] ?? 'true')) yield [UNCONSTRAINED, 'must be true or false'];
  if (has(POD_INDEX_OFFSET) && wholeNumber(said[POD_INDEX_OFFSET]) === undefined)
    yield [POD_INDEX_OFFSET, 'must be a whole number'];
  if (has(SLICE_LEVEL) !== has(SLICE_SIZE)) yield [SLICE_SIZE, `must be set together with ${SLICE_LEVEL}`];
  else if (has(SLICE_SIZE) && !wholeNumber(said[SLICE_SIZE])) yield [SLICE_SIZE, 'must be a whole number above 0'];
  if (has(SLICE_LAYERS) && has(SLICE_LEVEL)) yield [SLICE_LAYERS, `cannot be combined with ${SLICE_LEVEL}`];
  if (has(SLICE_LAYERS) && !layersIn(said))
    yield [
      SLICE_LAYERS,
      `must be JSON: 1 to ${MAX_LAYERS} of {"topology": LABEL, "size": N}, each with another label and a size that divides the last`,
    ];
  const [widest] = slicesOf(topologyRequestOf(template));
  if (widest && count > 0 && widest.size > count)
    yield [
      has(SLICE_LAYERS) ? SLICE_LAYERS : SLICE_SIZE,
      `a slice of ${widest.size} is larger than the pod set's ${count} pods`,
    ];
  if (!has(GROUP)) return;
  if (/^\d*$/.test(said[GROUP] ?? '')) yield [GROUP, 'must be a name, not empty or a number'];
  if (widest) yield [GROUP, 'cannot be combined with slices'];
  if (!has(REQUIRED) && !has(PREFERRED)) yield [GROUP, `needs ${REQUIRED} or ${PREFERRED}`];
}

function* groupErrors({ template }: Annotated, sets: readonly Annotated[]): Generator<[key: string, message: string]> {
  const said = template.metadata?.annotations ?? {};
  if (said[GROUP] === undefined) return;
  const group = sets.filter((set) => set.template.metadata?.annotations?.[GROUP] === said[GROUP]);
  const agrees = ({ template: { metadata } }: Annotated): boolean =>
    [REQUIRED, PREFERRED].every((key) => metadata?.annotations?.[key] === said[key]);
  if (group.length !== 2) yield [GROUP, `must be on exactly two pod sets, not ${group.length}`];
  else if (!group.some(({ count }) => count === 1)) yield [GROUP, 'needs one of its two pod sets to have a single pod'];
  else if (!group.every(agrees)) yield [GROUP, 'needs both of its pod sets to ask for the same level in the same way'];
}

function layersIn(said: Labels): Layers | undefined {
  try {
    const layers: Layers = JSON.parse(said[SLICE_LAYERS] ?? '[]').map(({ topology, size }: Layers[number]) => ({
      topology,
      size,
    }));
    const isValid = layers.every(
      ({ topology, size }, index) =>
        isLevel(topology) &&
        typeof size === 'number' &&
        wholeNumber(String(size)) &&
        (layers[index - 1]?.size ?? size) % size === 0 &&
        layers.findIndex((other) => other.topology === topology) === index,
    );
    return isValid && layers.length > 0 && layers.length <= MAX_LAYERS ? layers : undefined;
  } catch {
    return undefined;
  }
}

function isLevel(text: unknown): boolean {
  return typeof text === 'string' && text.length <= MAX_LEVEL && isLabelKey(text);
}

function wholeNumber(text = ''): number | undefined {
  return /^\d{1,9}$/.test(text) ? Number(text) : undefined;
}
