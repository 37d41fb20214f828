const DNS_LABEL = /^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?$/;
const NAME = /^[A-Za-z0-9](?:[-\w.]*[A-Za-z0-9])?$/;

export function isDnsLabel(text: unknown): boolean {
  return typeof text === 'string' && text.length <= 63 && DNS_LABEL.test(text);
}

/** As in Kubernetes, only the whole is limited in length, not each part. */
export function isDnsSubdomain(text: unknown): boolean {
  return typeof text === 'string' && text.length <= 253 && text.split('.').every((part) => DNS_LABEL.test(part));
}

export function isLabelValue(text: unknown): boolean {
  return typeof text === 'string' && (text === '' || (text.length <= 63 && NAME.test(text)));
}

export function isLabelKey(text: unknown): boolean {
  if (typeof text !== 'string') return false;
  const slash = text.indexOf('/');
  const name = text.slice(slash + 1);
  return name !== '' && isLabelValue(name) && (slash < 0 || isDnsSubdomain(text.slice(0, slash)));
}
