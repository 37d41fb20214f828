import { expect, test } from 'vitest';
import { createAll } from '../bench/rig.ts';
import { BERTH_NAMESPACE, eventually, job, namespace, useCluster } from '../harness/vitest.ts';
import { NAMED } from '../worst/inputs.ts';
import * as objects from '../worst/objects.ts';
import { observe } from './observations.ts';

const { cluster, api, berth } = useCluster({ berth: true });
const { matches, shows } = observe(cluster);

test("a gang of 64,800 pods gets its verdict while another tenant's Job starts, and the lease is kept", async () => {
  const input = NAMED.apart;
  await createAll(api, [namespace(objects.HEAVY), namespace(objects.LIGHT), namespace(objects.EARLIER)]);
  await createAll(api, [...objects.nodesOf(input), ...objects.queuesOf(input, 'main')]);
  // A Job that only the last node takes shows that Berth has seen them all.
  const last = await cluster.addNode({ name: 'last', cpu: '1m', labels: objects.ANY });
  const first = job({ ...objects.lightOptions('main', 'first'), nodeSelector: last.metadata.labels });
  await matches(await api.create(first), { spec: { suspend: false } });
  const [lease] = await api.list('Lease', BERTH_NAMESPACE);

  const heavy = await api.create(objects.heavyWorkload(input, 'main', 0));
  await matches(await api.create(job(objects.lightOptions('main', 'second'))), { spec: { suspend: false } });
  await shows(heavy, 'NodesFit', 'False', 'Never');

  const { renewTime } = (await api.get(lease)).spec;
  await eventually(async () => (await api.get(lease)).spec.renewTime !== renewTime);
  const { holderIdentity, acquireTime, leaseTransitions } = lease.spec;
  expect((await api.get(lease)).spec).toMatchObject({ holderIdentity, acquireTime, leaseTransitions });
  expect(berth.logs.filter(({ msg }) => /cannot judge|lost the lease/.test(msg))).toEqual([]);
});
