import { BERTH_NAMESPACE, type Cluster } from './cluster.ts';
import { eventually } from './eventually.ts';

interface Right {
  group: string;
  resource: string;
  verbs: string[];
  name?: string;
}

let grants = 0;

/** Gives the service account of this name these rights and no others. Returns its kubeconfig once they are in force. */
export async function grant(cluster: Cluster, name: string, rights: Right[]): Promise<string> {
  const { api } = cluster;
  const apiVersion = 'rbac.authorization.k8s.io/v1';
  // The API server shows by this made-up right that it has taken in this version of the role.
  const marker = { group: 'example.com', resource: `grant${++grants}`, verbs: ['get'] };
  const rules = [...rights, marker].map(({ group, resource, verbs, name }: Right) => ({
    apiGroups: [group],
    resources: [resource],
    verbs,
    resourceNames: name && [name],
  }));
  await api.apply({ apiVersion, kind: 'ClusterRole', metadata: { name }, rules });
  await api.apply({
    apiVersion,
    kind: 'ClusterRoleBinding',
    metadata: { name },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name },
    subjects: [{ kind: 'ServiceAccount', name, namespace: BERTH_NAMESPACE }],
  });
  const user = `system:serviceaccount:${BERTH_NAMESPACE}:${name}`;
  const body = { spec: { user, resourceAttributes: { group: marker.group, resource: marker.resource, verb: 'get' } } };
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
  await eventually(async () => (await api.request('POST', path, { body })).status.allowed);
  return cluster.kubeconfigFor({ serviceAccount: name });
}
