import { hash } from 'node:crypto';

const digests = new WeakMap<object, string>();

/** A short stand-in for a part of a pod, which may be large, and which the pod shares with itself on every flavor. */
export function digestOf(part: object | undefined, contents = (): unknown => part): string {
  if (!part) return '';
  const digest = digests.get(part) ?? hash('sha256', JSON.stringify(contents()), 'base64');
  digests.set(part, digest);
  return digest;
}
