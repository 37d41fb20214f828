/** What can be told from the prose of a refusal, which gives a reason for each node group or NodePool. */

const FAILURE = /backoff|insufficient ?(instance)?capacity|required offering/i;
const LIMIT = /limit|quota|max (total|cluster)|not ready/i;
const TOO_LARGE = /insufficient (?!(instance)?capacity)|enough resources/i;
const MISMATCH = /didn't match|taint/i;

/** Whether a scale-up has failed somewhere, and no group is merely full. */
export function mentionsFailure(message: string): boolean {
  return FAILURE.test(message) && !message.includes('max node group size');
}

/** Whether a lack of stock is the only reason, so that the pod itself is not at fault. */
export function isAboutStock(message: string): boolean {
  return FAILURE.test(message) && !TOO_LARGE.test(message) && !MISMATCH.test(message);
}

/** Whether the reason may pass by itself. Karpenter leaves a pool that has no stock at all out of its message. */
export function mayPass(message: string, autoscaler: 'cluster-autoscaler' | 'karpenter'): boolean {
  return FAILURE.test(message) || LIMIT.test(message) || (autoscaler === 'karpenter' && !TOO_LARGE.test(message));
}

/** Whether the pod was passed over because a volume of its own is still being made. */
export function awaitsVolume(message: string): boolean {
  return /unbound immediate|persistentvolumeclaim .* not found|waiting for ephemeral volume/i.test(message);
}
