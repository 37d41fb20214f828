/** The commands' view of a world: a core built afresh from its objects, as `berth explain` builds one from a cluster. */
import { PassThrough } from 'node:stream';
import { keyOf } from '../../../src/api/meta.ts';
import { render } from '../../../src/cli/terminal.ts';
import { explanationLines } from '../../../src/cli/views/explanations.ts';
import { readyForReports } from '../../../src/reports/allowances.ts';
import { Estimator } from '../../../src/reports/explain/estimator.ts';
import { WorkloadExplainer } from '../../../src/reports/explain/workload-explainer.ts';
import { QueueTree } from '../../../src/reports/queue-tree.ts';
import { viewOf } from '../../../src/reports/view/index.ts';
import { workload } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';

const PARTS = [
  'queues',
  'workloads',
  'nodes',
  'namespaces',
  'checks',
  'topologies',
  'priorities',
  'runtimes',
  'storage',
  'limits',
  'autoscalers',
  'settings',
];

const TIMING = { raceTimeoutMs: 30_000, roomGraceMs: 60_000, scaleUpGraceMs: 20_000 };

export const accessOf = (over = {}) => ({
  ...Object.fromEntries(PARTS.map((part) => [part, true])),
  namespace: 'default',
  ...over,
});

/** `hidden` lists the kinds that the user may not read. */
export function coreOf(world, access = accessOf(), hidden = []) {
  const copy = new World({ ...world.options, ...(!access.nodes && { fit: 'off' }) });
  for (const [id, object] of world.objects) copy.objects.set(id, object);
  for (const [id, { kind }] of copy.objects) if (hidden.includes(kind)) copy.objects.delete(id);
  const { core } = copy.restart();
  readyForReports(core, access, world.now);
  return core;
}

export function treeOf(world, namespace, access = accessOf(), hidden = []) {
  return new QueueTree(viewOf(coreOf(world, access, hidden), world.now, access), access, namespace).roots;
}

export function explainerOf(world, access = accessOf(), hidden = []) {
  const core = coreOf(world, access, hidden);
  const estimator = new Estimator(core, access, world.all('Workload'), TIMING, world.now);
  const explainer = new WorkloadExplainer(core, access, world.all('WorkloadPriorityClass'), world.now, estimator.endOf);
  let drafts = 0;
  const draft = (name, options) => {
    const { metadata, spec } = workload({ ...options, name });
    const creationTimestamp = new Date(world.now + 1000 * ++drafts).toISOString();
    return { metadata: { ...metadata, uid: name, generation: 1, creationTimestamp }, spec };
  };
  return {
    explain: (name) => explainer.explain(world.workload(name)),
    submit: (name, options) => explainer.submit(draft(name, options)),
    /** Adds the estimates, from one forecast. */
    timed(...items) {
      const starts = estimator.startsOf(new Map(items.map(({ job, outlook }) => [keyOf(job), outlook])));
      return items.map((item) => ({ ...item, ...starts.get(keyOf(item.job)) }));
    },
    objection: (name, options) => explainer.objection(draft(name, options)),
  };
}

export const textOf = (lines) => render(lines, new PassThrough());
export const shown = (...explanations) => textOf(explanationLines(explanations, 'default'));
