/** Gauges are computed from the state when they are scraped, so they cost nothing in between and never go stale. */
import { Gauge, type Registry } from 'prom-client';
import type { ClusterQueueInfo, LocalQueueInfo } from '../admission/queues/queue-info.ts';
import type { QuotaNode } from '../admission/quota/quota-tree.ts';
import { labelled } from './series.ts';
import { localLabels, measuredLocals, measuredQueues, type Source } from './source.ts';

/** Label values, in the order of their names, and a value. Samples with the same labels add up. */
export type Sample = [labels: string[], value: number];

export interface Measure {
  readonly help: string;
  readonly labels: readonly string[];
  read(source: Source): Sample[];
}

/** Called once a scrape. What it returns is called for each subject. */
export type Reader<T> = (source: Source) => (subject: T) => Sample[];

type MeasureOf<T> = (help: string, labels: readonly string[], reader: Reader<T>) => Measure;

function measureOf<T>(
  own: string[],
  subjects: (source: Source) => T[],
  labelsOf: (subject: T) => string[],
): MeasureOf<T> {
  return (help, labels, reader) => ({
    help,
    labels: [...own, ...labels],
    read(source) {
      const read = reader(source);
      return subjects(source).flatMap((subject) => {
        const identity = labelsOf(subject);
        return read(subject).map(([values, value]): Sample => [[...identity, ...values], value]);
      });
    },
  });
}

export const perQueue: MeasureOf<ClusterQueueInfo> = measureOf(['cluster_queue'], measuredQueues, ({ name }) => [name]);
export const perLocal: MeasureOf<LocalQueueInfo> = measureOf(['name', 'namespace'], measuredLocals, ({ key }) =>
  localLabels(key),
);
export const perCohort: MeasureOf<QuotaNode> = measureOf(
  ['cohort'],
  ({ state }) => [...state.queues.cohorts.values()],
  ({ name }) => [name],
);

/** The ClusterQueues at any depth below each cohort. */
export function queuesBelow(source: Source): (cohort: QuotaNode) => ClusterQueueInfo[] {
  const flavorResources = measuredQueues(source).flatMap((queue) => queue.node.path.map((node) => ({ node, queue })));
  const byNode = Map.groupBy(flavorResources, ({ node }) => node);
  return (cohort) => byNode.get(cohort)?.map(({ queue }) => queue) ?? [];
}

/** With `role`, each series has the label `replica_role`. */
export function registerGauges(
  registry: Registry,
  measures: Record<string, Measure>,
  source: () => Source | undefined,
  role?: () => string,
): void {
  for (const [name, { help, labels, read }] of Object.entries(measures)) {
    const labelNames = role ? [...labels, 'replica_role'] : labels;
    new Gauge({
      name,
      help,
      labelNames,
      registers: [registry],
      collect(): void {
        this.reset();
        const current = source();
        for (const [values, value] of current ? read(current) : []) {
          this.inc(labelled(labelNames, role ? [...values, role()] : values), value);
        }
      },
    });
  }
}
