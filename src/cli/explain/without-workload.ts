/** Jobs that are held back, but have no Workload. */
import { PODS, type Pod } from '../../api/core.ts';
import { PRIORITY_CLASS, QUEUE_NAME } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { controllerOf, type KubeObject, keyOf, type Resource } from '../../api/meta.ts';
import { JOB_KINDS } from '../../jobs/index.ts';
import { groupNameOf, isWaiting } from '../../jobs/pods/pod.ts';
import { EVENTS } from '../../kube/events.ts';
import type { Summary } from '../../reports/explanation.ts';
import { refOf } from '../../reports/job-ref.ts';
import { outcomeOf } from '../../reports/status/outcome.ts';
import type { Session } from '../cluster/session.ts';
import { QUEUED_RESOURCES, type Subject, subjectFor } from '../cluster/subject.ts';

/** One pod stands for its group. */
export async function jobsWithoutWorkload(
  session: Session,
  namespace: string | undefined,
  workloads: Iterable<Workload>,
): Promise<Subject[]> {
  const owners = new Set(
    [...workloads].flatMap(({ metadata }) => metadata.ownerReferences ?? []).map(({ uid }) => uid),
  );
  const isChild = ({ metadata }: KubeObject): boolean =>
    QUEUED_RESOURCES.some(({ kind }) => kind === controllerOf(metadata)?.kind);
  const find = async (resource: Resource, isHeld: (object: KubeObject) => boolean): Promise<Subject[]> => {
    if (!(await session.discovery).serves(resource)) return [];
    const listing = session.client.list(resource, { namespace, labelSelector: QUEUE_NAME });
    const held = ((await session.ifAllowed(resource.plural, listing)) ?? []).filter(
      (it) => !owners.has(it.metadata.uid ?? '') && isHeld(it) && !isChild(it) && !outcomeOf(resource, it),
    );
    const groupOf = (it: KubeObject): string =>
      keyOf({ ...it.metadata, name: (resource === PODS && groupNameOf(it as Pod)) || it.metadata.name });
    const leads = new Map(held.toReversed().map((it) => [groupOf(it), it])).values();
    return Promise.all(leads.map((it) => subjectFor(session, { resource, job: refOf(resource.kind, it) }, it)));
  };
  const found = await Promise.all([
    ...JOB_KINDS.map((kind) => find(kind.resource, (job) => kind.isSuspended(job))),
    find(PODS, (pod) => isWaiting(pod as Pod)),
  ]);
  return found.flat();
}

/** For one with which nothing wrong was found. A user who cannot see priority classes may see the controller's Event. */
export async function whyNoWorkload(
  session: Session,
  { metadata }: KubeObject,
  seesClasses: boolean,
): Promise<Summary> {
  const fieldSelector = `involvedObject.uid=${metadata.uid},reason=ErrWorkloadCompose`;
  const events = seesClasses
    ? []
    : await session.ifAllowed(
        EVENTS.plural,
        session.client.list(EVENTS, { namespace: metadata.namespace, fieldSelector }),
      );
  const missing = events?.flatMap(({ message }) => /^\w*PriorityClass \S+ doesn't exist/.exec(message) ?? []).at(-1);
  if (missing) return { outlook: 'Never', summary: `cannot start: ${missing}` };
  const priorityClass = seesClasses ? undefined : metadata.labels?.[PRIORITY_CLASS];
  const cause = priorityClass
    ? `its priority class ${priorityClass} may not exist, or no controller is running`
    : 'no controller is running, or it does not queue this kind';
  return { outlook: 'Waits', summary: 'has no Workload yet', details: [`If that lasts, ${cause}`] };
}
