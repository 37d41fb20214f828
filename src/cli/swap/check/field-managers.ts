/** Objects that the API server refuses to apply to, as it cannot convert them to the version of a field manager. */
import { CLUSTER_QUEUES, COHORTS, LOCAL_QUEUES, WORKLOADS } from '../../../api/kueue/index.ts';
import { apiVersionOf, type KubeObject, type Resource } from '../../../api/meta.ts';
import { titleOf } from '../kubectl.ts';
import { type CheckContext, type Finding, finding } from './finding.ts';

/** Those that Berth writes, and whose fields differ between the versions. */
const CONVERTED: readonly Resource[] = [WORKLOADS, CLUSTER_QUEUES, LOCAL_QUEUES, COHORTS];
const CURRENT = apiVersionOf(WORKLOADS);

export async function oldManagerFindings(
  { reader, shell }: CheckContext,
  lacksConversion: (resource: Resource) => boolean,
): Promise<Finding[]> {
  const lists = CONVERTED.filter(lacksConversion).map((resource) =>
    reader.gather(
      resource,
      (object) => {
        const patch = relabelling(object);
        const target = { resource, object };
        return patch.length > 0 ? [{ title: titleOf(target), command: shell.patch(target, patch) }] : [];
      },
      { metadataOnly: true },
    ),
  );
  const found = (await Promise.all(lists)).flatMap((list) => list ?? []);
  const subjects = found.map(({ title }) => title);
  return finding('managers-v1beta1', 'blocker', subjects, {
    message:
      'Objects have field managers of v1beta1, which nothing converts any more, so their status cannot be applied',
    remedy: 'Record those managers as v1beta2. Nothing else of the objects changes.',
    commands: found.map(({ command }) => command),
  });
}

function relabelling({ metadata }: KubeObject): object[] {
  return (metadata.managedFields ?? []).flatMap((entry, index) => {
    const { apiVersion } = entry as { apiVersion?: string };
    const path = `/metadata/managedFields/${index}/apiVersion`;
    if (apiVersion === CURRENT) return [];
    return [
      { op: 'test', path, value: apiVersion },
      { op: 'replace', path, value: CURRENT },
    ];
  });
}
