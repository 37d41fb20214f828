/** Gauges are read from the core when they are scraped, so they cost nothing in between and never go stale. */
import { Gauge, type Registry } from 'prom-client';
import type { ClusterQueueView, CohortSubtreeView, LocalQueueView } from '../reports/view/queues.ts';
import { type Reading, read } from './reading.ts';
import { labelled } from './series.ts';
import { localLabels, type Source } from './source.ts';

/** Label values, in the order of their names, and a value. Samples with the same labels add up. */
export type Sample = [labels: string[], value: number];

export interface Measure {
  readonly help: string;
  readonly labels: readonly string[];
  samples(reading: Reading): Sample[];
}

/** The samples of one queue or cohort, without the labels that name it. */
export type Sampler<T> = (subject: T, reading: Reading) => Sample[];

type MeasureOf<T> = (help: string, labels: readonly string[], sampler: Sampler<T>) => Measure;

function measureOf<T>(
  own: string[],
  subjects: (reading: Reading) => readonly T[],
  labelsOf: (subject: T) => string[],
): MeasureOf<T> {
  return (help, labels, sampler) => ({
    help,
    labels: [...own, ...labels],
    samples: (reading) =>
      subjects(reading).flatMap((subject) => {
        const identity = labelsOf(subject);
        return sampler(subject, reading).map(([values, value]): Sample => [[...identity, ...values], value]);
      }),
  });
}

export const perQueue: MeasureOf<ClusterQueueView> = measureOf(
  ['cluster_queue'],
  ({ clusterQueues }) => clusterQueues,
  ({ name }) => [name],
);
export const perLocal: MeasureOf<LocalQueueView> = measureOf(
  ['name', 'namespace'],
  ({ localQueues }) => localQueues,
  ({ key }) => localLabels(key),
);
export const perCohort: MeasureOf<CohortSubtreeView> = measureOf(
  ['cohort'],
  ({ cohorts }) => cohorts,
  ({ name }) => [name],
);

/** A registry collects its metrics in order. So the first gauge reads the core, and the rest show the same reading. */
export class Gauges {
  readonly #registry: Registry;
  readonly #source: () => Source | undefined;
  #first: string | undefined;
  #last: Promise<Reading> | undefined;
  #lastSource: WeakRef<Source> | undefined;

  constructor(registry: Registry, source: () => Source | undefined) {
    this.#registry = registry;
    this.#source = source;
  }

  /** With `role`, each series has the label `replica_role`. */
  register(measures: Record<string, Measure>, role?: () => string): void {
    for (const [name, { help, labels, samples }] of Object.entries(measures)) {
      this.#first ??= name;
      const labelNames = role ? [...labels, 'replica_role'] : labels;
      const collect = async (): Promise<void> => {
        const reading = await this.#readingFor(name);
        gauge.reset();
        for (const [values, value] of reading ? samples(reading) : [])
          gauge.inc(labelled(labelNames, role ? [...values, role()] : values), value);
      };
      const gauge = new Gauge({ name, help, labelNames, registers: [this.#registry], collect });
    }
  }

  /** Nothing is shown of a term that has ended, even if it did so during the reading. */
  async #readingFor(gauge: string): Promise<Reading | undefined> {
    const source = this.#source();
    if (!source) return undefined;
    if (gauge === this.#first || source !== this.#lastSource?.deref()) {
      this.#last = read(source);
      this.#lastSource = new WeakRef(source);
    }
    const reading = await this.#last;
    return source === this.#source() ? reading : undefined;
  }
}
