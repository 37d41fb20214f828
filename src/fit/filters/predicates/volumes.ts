import { controllerOf } from '../../../api/meta.ts';
import { canProvision } from '../../../api/storage.ts';
import type { ClaimUse, Storage } from '../../ledger/storage.ts';
import type { PodShape } from '../../model/shape.ts';
import type { Predicate } from '../../model/verdict.ts';
import type { FilterFactory } from '../filter.ts';
import { nodeVolumeLimits } from './node-volume-limits.ts';
import { volumeBinding } from './volume-binding.ts';
import { volumeRestrictions } from './volume-restrictions.ts';
import { volumeZone } from './volume-zone.ts';

/** The work for each filter of looking up one volume's claim and what that is bound to. */
const VOLUME_WORK = 60;

/** What is wrong with a claim on every node alike. */
type Flaw = (use: ClaimUse, shape: PodShape, storage: Storage) => string | undefined;

/** kube-scheduler finds these before it tries any node, in this order, and charges them to these filters. */
const FLAWS: readonly (readonly [Predicate, Flaw])[] = [
  ['VolumeRestrictions', ({ state, ephemeral }) => (state === 'missing' && !ephemeral ? 'does not exist' : undefined)],
  ['VolumeBinding', unusable],
  ['VolumeBinding', unboundImmediate],
  ['VolumeZone', withoutVolume],
];

export const VOLUME_FILTERS: readonly FilterFactory[] = [
  unlessFlawed('VolumeRestrictions', volumeRestrictions),
  unlessFlawed('NodeVolumeLimits', nodeVolumeLimits),
  unlessFlawed('VolumeBinding', volumeBinding),
  unlessFlawed('VolumeZone', volumeZone),
];

/** For a pod with a flawed claim, one of the filters refuses every node and the others stand aside. */
function unlessFlawed(predicate: Predicate, factory: FilterFactory): FilterFactory {
  return (shape, view, gang) => {
    if (!shape.spec.volumes?.length) return undefined;
    view.ledger.budget.count(VOLUME_WORK * shape.spec.volumes.length);
    const flaw = firstFlaw(shape, view.storage);
    if (!flaw) return factory(shape, view, gang);
    return flaw.predicate === predicate ? { predicate, test: () => flaw.causes } : undefined;
  };
}

function firstFlaw(shape: PodShape, storage: Storage): { predicate: Predicate; causes: string[] } | undefined {
  const uses = storage.claimsOf(shape);
  for (const [predicate, flawOf] of FLAWS) {
    const causes = uses.flatMap((use) => {
      const flaw = flawOf(use, shape, storage);
      return flaw ? [`claim ${JSON.stringify(use.name)} ${flaw}`] : [];
    });
    if (causes.length > 0) return { predicate, causes };
  }
  return undefined;
}

function unusable(use: ClaimUse, { podName }: PodShape): string | undefined {
  if (use.state === 'foreseen') return undefined;
  if (use.state === 'missing') return 'has yet to be created';
  const { metadata, status } = use.claim;
  if (status?.phase === 'Lost') return 'has lost its volume';
  if (metadata.deletionTimestamp) return 'is being deleted';
  const owner = controllerOf(metadata);
  const isOwn = owner?.kind === 'Pod' && owner.name === podName;
  return use.ephemeral && !isOwn ? 'was not created for the pod' : undefined;
}

/** A template's pods come later, so a claim that a provisioner is about to serve is only a doubt for them. */
function unboundImmediate(use: ClaimUse, { podName }: PodShape, storage: Storage): string | undefined {
  if (use.state !== 'unbound' || storage.waitsForPod(use.claim)) return undefined;
  const storageClass = storage.classOf(use.claim);
  const isComing = storageClass && canProvision(storageClass) && !use.claim.spec?.volumeName;
  return podName === undefined && isComing ? undefined : 'is not bound';
}

function withoutVolume(use: ClaimUse, _shape: PodShape, storage: Storage): string | undefined {
  const isGone = use.state === 'bound' && !use.ephemeral && !storage.volumeOf(use.claim);
  return isGone ? 'is bound to a volume that does not exist' : undefined;
}
