import type { KubeClient } from './client.ts';

export interface Scope {
  readonly group: string;
  /** A plural, or `plural/subresource`. */
  readonly resource: string;
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
}

/** Whether the client's user may do that. */
export async function isAllowed(client: KubeClient, scope: Scope, verb: string): Promise<boolean> {
  const { group, namespace, name } = scope;
  const [resource, subresource] = scope.resource.split('/');
  const review = await client.request<{ status: { allowed: boolean } }>({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
    body: { spec: { resourceAttributes: { group, resource, subresource, verb, namespace, name } } },
  });
  return review.status.allowed;
}
