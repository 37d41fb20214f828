import { expect, test } from 'vitest';
import { parseConfiguration } from '../../../src/api/configuration/index.ts';
import { permissionsFor } from '../../../src/cli/controller/permissions.ts';
import { JOB_KINDS } from '../../../src/jobs/index.ts';
import { renderChart } from '../../harness/helm.ts';

const FRAMEWORKS = [
  ...JOB_KINDS.map(({ framework }) => framework),
  ...['pod', 'deployment', 'statefulset', 'leaderworkerset.x-k8s.io/leaderworkerset'],
];
const deleting = { objectRetentionPolicies: { workloads: { afterDeactivatedByKueue: '0s' } } };

/** One line for each verb, without those that a cluster-wide line implies. */
function lines(permissions) {
  const line = (verb, { group, resource, namespace = '*', name = '*' }) =>
    `${verb} ${resource}.${group} ${namespace}/${name}`;
  const all = permissions.flatMap((each) => each.verbs.map((verb) => [verb, each]));
  const granted = new Set(all.map(([verb, each]) => line(verb, each)));
  for (const [verb, each] of all) {
    if (each.namespace && granted.has(line(verb, { ...each, namespace: '*' }))) granted.delete(line(verb, each));
  }
  return [...granted].sort();
}

function grantedTo(account, objects) {
  const isAccount = ({ name, namespace }) => name === account && namespace === 'queues';
  return objects
    .filter(({ subjects }) => subjects?.some(isAccount))
    .flatMap(({ roleRef, metadata: { namespace } }) => {
      const role = objects.find(
        ({ kind, metadata }) =>
          kind === roleRef.kind && metadata.name === roleRef.name && metadata.namespace === namespace,
      );
      return role.rules.flatMap(({ apiGroups, resources, verbs, resourceNames = [undefined] }) =>
        apiGroups.flatMap((group) =>
          resources.flatMap((resource) => resourceNames.map((name) => ({ group, resource, verbs, namespace, name }))),
        ),
      );
    });
}

test.for([
  ['the defaults', {}],
  ...FRAMEWORKS.map((name) => [`${name} alone`, { config: { integrations: { frameworks: [name] } } }]),
  ['an empty list of frameworks', { config: { integrations: { frameworks: [] } } }],
  ['every framework, with retention', { config: { integrations: { frameworks: FRAMEWORKS }, ...deleting } }],
  ['retention that deletes no job', { config: { objectRetentionPolicies: { workloads: { afterFinished: '1h' } } } }],
  ['an external framework', { config: { integrations: { externalFrameworks: ['Widget.v1.example.com'] } } }],
  ['a supplied certificate', { certificateSecret: 'mine' }],
  ['no metrics', { config: { metrics: { bindAddress: 0 } } }],
  ['no election', { replicas: 1, config: { leaderElection: { leaderElect: false } } }],
  ['another Lease', { config: { leaderElection: { resourceName: 'lock', resourceNamespace: 'kueue-system' } } }],
  [
    'null blocks',
    { configFile: 'integrations:\nmetrics:\nleaderElection:\nobjectRetentionPolicies: {workloads: null}' },
  ],
])("with %s, Berth's account may do what Berth asks for and nothing more", async ([, values]) => {
  const objects = await renderChart({ ...values, crds: { install: false } }, 'queues');
  const parsed = parseConfiguration(objects.find(({ kind }) => kind === 'ConfigMap').data['config.yaml']);
  expect(parsed.errors).toBeUndefined();
  const { serviceAccountName } = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec;
  expect(lines(grantedTo(serviceAccountName, objects))).toEqual(lines(permissionsFor(parsed.config)));
});

test('protectNodes: false takes away the right to patch nodes, and no other', async () => {
  const granted = async (protectNodes) =>
    lines(grantedTo('berth', await renderChart({ protectNodes, crds: { install: false } }, 'queues')));
  const [on, off] = [await granted(true), await granted(false)];
  expect(on.filter((line) => !off.includes(line))).toEqual(['patch nodes. */*']);
});
