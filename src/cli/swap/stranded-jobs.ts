/** The jobs that need a hand once no controller is left to start them or to ungate their pods. */
import { JOBS, type Job } from '../../api/core.ts';
import { WORKLOADS } from '../../api/kueue/index.ts';
import { controllerOf, type KubeObject } from '../../api/meta.ts';
import { JOB_KINDS } from '../../jobs/index.ts';
import type { JobKind } from '../../jobs/kind.ts';
import { queueOf } from '../../jobs/settings.ts';
import { diff } from '../../kube/json-patch.ts';
import { type Shell, titleOf } from './kubectl.ts';
import { ALL_GATES } from './lifting.ts';
import type { Reader } from './reader.ts';

export interface StrandedJob {
  readonly object: string;
  readonly commands: readonly string[];
}

export interface StrandedJobs {
  /** With the command that resumes each. */
  readonly suspendedJobs: readonly StrandedJob[];
  /** Those whose new pods are born gated. Only a Job's template has one known way to be changed. */
  readonly gatedTemplates: readonly StrandedJob[];
}

export async function strandedJobs(reader: Reader, shell: Shell): Promise<StrandedJobs> {
  const uids = ({ metadata }: KubeObject): string[] => metadata.ownerReferences?.map(({ uid }) => uid) ?? [];
  const owners = new Set(await reader.gather(WORKLOADS, uids, { metadataOnly: true }));
  const stranded = { suspendedJobs: [] as StrandedJob[], gatedTemplates: [] as StrandedJob[] };
  const lists = JOB_KINDS.map((kind) => reader.gather(kind.resource, (job) => (kind.outcome(job) ? [] : [job])));
  for (const [index, jobs = []] of (await Promise.all(lists)).entries()) {
    const kind = JOB_KINDS[index] as JobKind;
    for (const job of jobs.filter(({ metadata }) => !metadata.deletionTimestamp)) {
      const target = { resource: kind.resource, object: job };
      const object = titleOf(target);
      const isQueued = owners.has(job.metadata.uid ?? '') || (queueOf(job) !== undefined && !isChild(job));
      if (isQueued && kind.isSuspended(job))
        stranded.suspendedJobs.push({ object, commands: [shell.patch(target, resumption(kind, job))] });
      if (kind.roles(job).some(({ template }) => template.spec.schedulingGates?.some(isOurs))) {
        const commands = kind.resource === JOBS && !isChild(job) ? ungating(shell, job as Job) : [];
        stranded.gatedTemplates.push({ object, commands });
      }
    }
  }
  return stranded;
}

/** Whether another job suspends and resumes it. */
export function isChild({ metadata }: KubeObject): boolean {
  return JOB_KINDS.some(({ resource }) => resource.kind === controllerOf(metadata)?.kind);
}

function isOurs({ name }: { name: string }): boolean {
  return ALL_GATES.includes(name);
}

function resumption(kind: JobKind, job: KubeObject): object {
  const draft = structuredClone(job);
  kind.setSuspended(draft, false);
  return diff(job, draft);
}

/** A Job's template can change only while it is suspended and has no start time. */
function ungating(shell: Shell, job: Job): string[] {
  const target = { resource: JOBS, object: job };
  const { suspend = false, template } = job.spec;
  const schedulingGates = template.spec.schedulingGates?.filter((gate) => !isOurs(gate));
  return [
    shell.patch(target, { spec: { suspend: true } }),
    shell.patch(target, { status: { startTime: null } }, '--subresource=status'),
    shell.patch(target, { spec: { suspend, template: { spec: { schedulingGates } } } }),
  ];
}
