import { own } from '../../../api/meta.ts';
import { amountOrZero } from '../../../api/quantity.ts';
import { matchesSelector } from '../../../api/selectors.ts';
import { canProvision, type PersistentVolumeClaim, SELECTED_NODE, type StorageClass } from '../../../api/storage.ts';
import type { NodeInfo } from '../../ledger/ledger.ts';
import type { Storage } from '../../ledger/storage.ts';
import type { Budget } from '../../model/budget.ts';
import type { PodShape } from '../../model/shape.ts';
import type { NodeFilter, View } from '../filter.ts';
import { type Matcher, matcherFor, reaches, sizeOf } from './volume-matching.ts';

/** The work of checking one claim on one node. */
const CHECK_WORK = 15;

type Check = (node: NodeInfo) => string | undefined;

/** A claim that gets its volume once its pod has a node. */
interface Waiting {
  readonly subject: string;
  readonly claim: PersistentVolumeClaim;
  readonly match: Matcher;
  /** Why no volume can be made for it on the node. */
  readonly provision: Check;
}

/** A bound volume must reach the node, and a waiting claim must find a free volume or a provisioner there. */
export function volumeBinding(shape: PodShape, { storage, ledger }: View): NodeFilter | undefined {
  const checks: Check[] = [];
  const unmatched: Pick<Waiting, 'subject' | 'claim'>[] = [];
  const waiting: Waiting[] = [];
  for (const use of storage.claimsOf(shape)) {
    if (use.state === 'missing') continue;
    const { claim } = use;
    const subject = `${use.state === 'foreseen' ? 'ephemeral volume' : 'claim'} ${JSON.stringify(use.name)}`;
    if (use.state === 'bound') checks.push(...boundChecks(subject, claim, storage));
    else if (storage.waitsForPod(claim)) {
      unmatched.push({ subject, claim });
    }
  }
  unmatched.sort((a, b) => sizeOf(a.claim) - sizeOf(b.claim));
  if (unmatched.length > 0) checks.push((node) => unserved(waiting, node));
  if (checks.length === 0) return undefined;

  // The answer does not depend on what is on the node, and a search asks many times.
  const answers = new Map<NodeInfo, string[]>();
  return {
    predicate: 'VolumeBinding',
    *prepare() {
      for (const { subject, claim } of unmatched) {
        const [match, provision] = [
          matcherFor(claim, storage, ledger.budget),
          provisioning(claim, storage, ledger.budget),
        ];
        waiting.push({ subject, claim, match, provision });
        yield;
      }
    },
    test(node) {
      ledger.budget.count(answers.has(node) ? 1 : CHECK_WORK * (checks.length + waiting.length));
      const causes = answers.get(node) ?? checks.flatMap((check) => check(node) ?? []);
      answers.set(node, causes);
      return causes.length > 0 ? causes : undefined;
    },
  };
}

function boundChecks(subject: string, claim: PersistentVolumeClaim, storage: Storage): Check[] {
  const volume = storage.volumeOf(claim);
  if (!volume) return [() => `${subject} is bound to a volume that does not exist`];
  const cause = `the volume of ${subject} is out of reach`;
  return volume.spec?.nodeAffinity?.required ? [(node) => (reaches(volume, node) ? undefined : cause)] : [];
}

/** Claims choose from the smallest up, and no two get the same volume. */
function unserved(waiting: readonly Waiting[], node: NodeInfo): string | undefined {
  const chosen = new Set<string>();
  for (const { subject, claim, match, provision } of waiting) {
    const selected = claim.metadata.annotations?.[SELECTED_NODE];
    if (selected !== undefined && selected !== node.name) return `${subject} is being provisioned for another node`;
    const volume = selected === undefined ? match(node, chosen) : undefined;
    if (volume) chosen.add(volume.metadata.name);
    const obstacle = volume ? undefined : provision(node);
    if (obstacle) return `${subject} ${obstacle}`;
  }
  return undefined;
}

function provisioning(claim: PersistentVolumeClaim, storage: Storage, budget: Budget): Check {
  const storageClass = storage.classOf(claim);
  if (!storageClass || !canProvision(storageClass)) return () => 'finds no free volume';
  const isMetered =
    claim.spec?.resources?.requests?.storage !== undefined &&
    storage.get('CSIDriver', storageClass.provisioner)?.spec?.storageCapacity;
  const size = sizeOf(claim);
  const pools = (isMetered ? storage.capacitiesOfClass(storageClass.metadata.name) : []).filter((pool) => {
    budget.count(CHECK_WORK);
    const largest = pool.maximumVolumeSize ?? pool.capacity;
    return largest !== undefined && amountOrZero('storage', largest) >= size;
  });
  return (node) => {
    if (!allows(storageClass, node)) return "is outside its class's allowed topologies";
    budget.count(pools.length);
    const hasRoom = !isMetered || pools.some(({ nodeTopology }) => matchesSelector(nodeTopology, node.labels));
    return hasRoom ? undefined : 'finds too little storage capacity';
  };
}

/** No terms allow every node, and an empty term none. */
function allows({ allowedTopologies }: StorageClass, { labels }: NodeInfo): boolean {
  if (!allowedTopologies?.length) return true;
  return allowedTopologies.some(
    ({ matchLabelExpressions: all = [] }) =>
      all.length > 0 && all.every(({ key, values }) => values.some((value) => value === own(labels, key))),
  );
}
