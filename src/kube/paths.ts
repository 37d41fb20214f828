import type { ObjectRef, Resource } from '../api/meta.ts';

export type Query = Record<string, string | number | boolean | undefined>;

export function collectionPath(resource: Resource, namespace?: string): string {
  const root = resource.group ? `/apis/${resource.group}/${resource.version}` : `/api/${resource.version}`;
  const scope = resource.namespaced && namespace ? `/namespaces/${segment(namespace)}` : '';
  return `${root}${scope}/${resource.plural}`;
}

export function objectPath(resource: Resource, { namespace, name }: ObjectRef, subresource?: string): string {
  if (resource.namespaced && !namespace) throw new Error(`${resource.kind} ${JSON.stringify(name)} needs a namespace`);
  const path = `${collectionPath(resource, namespace)}/${segment(name)}`;
  return subresource ? `${path}/${segment(subresource)}` : path;
}

export function withQuery(path: string, query: Query): string {
  const pairs: string[] = [];
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) pairs.push(`${name}=${encodeURIComponent(value)}`);
  }
  return pairs.length > 0 ? `${path}${path.includes('?') ? '&' : '?'}${pairs.join('&')}` : path;
}

/** Whether `name` can stand in a URL for one object. Encoding cannot make the others safe. */
export function isAddressable(name: string): boolean {
  return Boolean(name) && name !== '.' && name !== '..' && !name.includes('/');
}

function segment(name: string): string {
  if (!isAddressable(name)) throw new Error(`${JSON.stringify(name)} is not a valid name`);
  return encodeURIComponent(name);
}
