/** The jobs and Workloads that have not ended, and that Berth could not see through. */
import { flawOf, MULTIKUEUE_CONTROLLER } from '../../../admission/index.ts';
import { ELASTIC_JOB } from '../../../api/keys.ts';
import { WORKLOADS, type Workload } from '../../../api/kueue/index.ts';
import type { KubeObject } from '../../../api/meta.ts';
import { holdsQuota, podSetsOf, wantsQuota } from '../../../api/workload-state.ts';
import { JOB_KINDS } from '../../../jobs/index.ts';
import type { JobKind } from '../../../jobs/kind.ts';
import { flawsOf, queueOf, valueErrors } from '../../../jobs/settings.ts';
import { type Target, titleOf } from '../kubectl.ts';
import { isChild } from '../stranded-jobs.ts';
import { type CheckContext, type Finding, type FindingId, finding } from './finding.ts';

/** The label that a MultiKueue manager puts on the copies that it makes in a worker. */
const MULTIKUEUE_ORIGIN = 'kueue.x-k8s.io/multikueue-origin';

const DEACTIVATE = 'Let them finish, or deactivate them, which stops their pods.';
const RESUBMIT = 'Let them finish, or delete them and submit them again without it.';

const KINDS = {
  'multikueue-jobs': { message: 'Jobs are managed by MultiKueue, so nothing would run or end them', remedy: RESUBMIT },
  'multikueue-worker': {
    message: 'Workloads come from a MultiKueue manager, and Berth has not been tried as its worker',
    remedy: "Take this cluster out of the manager's MultiKueueConfig, and let them finish.",
  },
  'device-claims': { message: 'Workloads claim devices, which Berth neither counts nor admits', remedy: DEACTIVATE },
  'elastic-jobs': { message: `Jobs are elastic (${ELASTIC_JOB}), and Berth cannot resize them`, remedy: RESUBMIT },
  'workload-unsupported': { message: 'Workloads would be Inadmissible under Berth', remedy: DEACTIVATE },
  'job-unsupported': { message: 'Queued jobs have a setting that Berth refuses', remedy: RESUBMIT },
} satisfies Partial<Record<FindingId, object>>;

interface Case extends Target {
  readonly id: keyof typeof KINDS;
  readonly why?: string | undefined;
}

interface Managed extends KubeObject {
  spec?: { managedBy?: string; runPolicy?: { managedBy?: string } };
}

export async function jobFindings({ reader, shell }: CheckContext, frameworks: readonly string[]): Promise<Finding[]> {
  const lists = await Promise.all([
    reader.gatherMost(WORKLOADS, workloadCases),
    ...JOB_KINDS.filter(({ framework }) => frameworks.includes(framework)).map((kind) =>
      reader.gatherMost(kind.resource, (job) => jobCases(kind, job)),
    ),
  ]);
  return [...Map.groupBy(lists.flat(), ({ id }) => id)].flatMap(([id, cases]) => {
    const subjects = cases.map((each) => (each.why ? `${titleOf(each)}: ${each.why}` : titleOf(each)));
    const setActive = (active: boolean): string[] =>
      KINDS[id].remedy === DEACTIVATE ? cases.map((each) => shell.patch(each, { spec: { active } })) : [];
    return finding(id, 'blocker', subjects, { ...KINDS[id], commands: setActive(false), undo: setActive(true) });
  });
}

function workloadCases(object: Workload): Case[] {
  if (!holdsQuota(object) && !wantsQuota(object)) return [];
  const target = { resource: WORKLOADS, object };
  const why = flawOf(object);
  const hasClaims = podSetsOf(object).some(({ template }) => template?.spec?.resourceClaims?.length);
  const cases: Case[] = [];
  if (object.metadata.labels?.[MULTIKUEUE_ORIGIN]) cases.push({ ...target, id: 'multikueue-worker' });
  if (isElastic(object)) cases.push({ ...target, id: 'elastic-jobs' });
  if (why) cases.push({ ...target, id: hasClaims ? 'device-claims' : 'workload-unsupported', why });
  return cases;
}

function jobCases(kind: JobKind, object: Managed): Case[] {
  if (kind.outcome(object) || object.metadata.deletionTimestamp) return [];
  const target = { resource: kind.resource, object };
  const { managedBy = object.spec?.runPolicy?.managedBy } = object.spec ?? {};
  if (managedBy === MULTIKUEUE_CONTROLLER) return [{ ...target, id: 'multikueue-jobs', why: `managedBy ${managedBy}` }];
  if (!queueOf(object) || isChild(object)) return [];
  if (isElastic(object)) return [{ ...target, id: 'elastic-jobs' }];
  // Judged as an update that changes nothing, since a job that has started may no longer pass as a new one.
  const [flaw] = [...valueErrors(object), ...flawsOf(kind, object, object)];
  return flaw ? [{ ...target, id: 'job-unsupported', why: `${flaw.path}: ${flaw.message}` }] : [];
}

function isElastic({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[ELASTIC_JOB] === 'true';
}
