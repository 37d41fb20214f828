/** Tells a violation with the history of the jobs concerned. */
import type { Change } from '../chaos/history.ts';
import type { Json } from '../harness/api.ts';
import { type Act, interleave, type Violation } from './observer.ts';
import { isSuspended, K, queueOf, requestOf, World } from './world.ts';

function conditionsOf({ status }: Json): string[] {
  return (status?.conditions ?? [])
    .filter((each: Json) => each.status === 'True')
    .map(({ type, reason }: Json) => (type === 'Evicted' || type === 'Finished' ? `${type}(${reason})` : type));
}

function factsOf(object: Json): unknown[] {
  const { kind, metadata, spec, status } = object;
  if (kind === 'Pod') {
    const gates = spec.schedulingGates?.map(({ name }: Json) => name.split('/')[1]);
    const marks = conditionsOf(object).filter((type) => type.endsWith('Target'));
    const isRefused = status.conditions?.some(({ reason }: Json) => reason === 'Unschedulable');
    const place = spec.nodeName ? `on ${spec.nodeName}` : gates ? `gated(${gates})` : isRefused && 'Unschedulable';
    return [`cpu=${requestOf(object)}`, status.phase, place, metadata.labels[`${K}/cluster-queue-name`], ...marks];
  }
  if (kind !== 'Workload') {
    const counts = Object.entries(status ?? {}).filter(([key]) => /^(active|succeeded|failed|state|phase)$/.test(key));
    const state = [`generation=${metadata.generation}`, queueOf(object), isSuspended(object) && 'suspended'];
    return [...state, ...counts.map((count) => count.join('=')), status?.jobDeploymentStatus, ...conditionsOf(object)];
  }
  const asked = spec.podSets.map(({ count, template }: Json) => `${count}x${requestOf(template)}`);
  const given = status?.admission?.podSetAssignments.map(({ count, flavors }: Json) => `${count} on ${flavors?.cpu}`);
  const back = status?.reclaimablePods?.map(({ count }: Json) => count);
  const state = [spec.active === false && 'inactive', given && `holds(${given})`, back && `reclaimable(${back})`];
  return [spec.queueName, `priority=${spec.priority}`, asked.join('+'), ...state, ...conditionsOf(object)];
}

/** One line for each act on these jobs or on the site, and for each change that matters to one of their objects. */
export function historyOf(jobs: string[], changes: Change[], acts: Act[]): { revision: number; text: string }[] {
  const world = new World();
  const last = new Map<string, string>();
  return interleave(changes, acts).flatMap((each) => {
    const { revision } = each;
    if ('action' in each) {
      const text = ['>', each.action, each.job, each.queue, each.pods, each.detail].filter(Boolean).join(' ');
      return (each.job ? jobs.includes(each.job) : last.size > 0) ? [{ revision, text }] : [];
    }
    const { kind, object, isDeleted } = each;
    world.set(object);
    if (!jobs.includes(world.idOf(object) ?? '')) return [];
    const { name, uid, deletionTimestamp } = object.metadata;
    const facts = isDeleted ? ['gone'] : [...factsOf(object), deletionTimestamp && 'deleting'];
    const text = `  ${kind} ${name}: ${facts.filter(Boolean).join(' ')}`;
    if (last.get(uid) === text) return [];
    last.set(uid, text);
    return [{ revision, text }];
  });
}

export function describe(seed: number, violation: Violation, changes: Change[], acts: Act[]): string {
  const { rule, revision, jobs, detail } = violation;
  const lines = historyOf(jobs, changes, acts).filter((line) => line.revision <= revision);
  const history = lines.slice(-150).map((line) => `${String(line.revision).padStart(8)} ${line.text}`);
  return [`Seed ${seed}, ${rule} at revision ${revision}: ${detail}`, ...history].join('\n');
}
