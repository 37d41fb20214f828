import { Counter, Histogram, type Registry } from 'prom-client';

/** Adds to a counter, or observes a value, in the series of one owner that has these further labels. */
export type Tally = (owner: string, labels: readonly string[], value: number) => void;

export interface TallySpec {
  readonly name: string;
  readonly help: string;
  readonly labels: readonly string[];
  /** A histogram has them, and a counter does not. */
  readonly buckets?: readonly number[] | undefined;
}

/** What series may belong to: ClusterQueues, say. */
export interface Owners {
  exists(owner: string): boolean;
  /** The names of the labels that tell owners apart. */
  readonly labels: readonly string[];
  labelsOf(owner: string): readonly string[];
}

interface Line {
  readonly metric: Counter | Histogram;
  readonly labels: Record<string, string>;
}

const MIN_SWEEP_SIZE = 64;

/** Counters and histograms whose series go when their owner does. */
export class Series {
  readonly #registry: Registry;
  readonly #owners: Owners;
  readonly #role: () => string;
  readonly #byOwner = new Map<string, Map<string, Line>>();
  /** A scrape sweeps. So does growth, as nobody may be scraping. */
  #sweepSize = MIN_SWEEP_SIZE;

  constructor(registry: Registry, owners: Owners, role: () => string) {
    this.#registry = registry;
    this.#owners = owners;
    this.#role = role;
  }

  tally({ name, help, labels, buckets }: TallySpec): Tally {
    const labelNames = [...this.#owners.labels, ...labels, 'replica_role'];
    const spec = { name: `kueue_${name}`, help, labelNames, registers: [this.#registry], collect: () => this.#sweep() };
    const metric = buckets ? new Histogram({ ...spec, buckets: [...buckets] }) : new Counter(spec);
    return (owner, values, value) => {
      const lines = this.#linesOf(owner);
      const key = `${name}\0${values.join('\0')}`;
      let line = lines.get(key);
      if (!line) {
        line = { metric, labels: labelled(labelNames, [...this.#owners.labelsOf(owner), ...values, this.#role()]) };
        lines.set(key, line);
      }
      if (metric instanceof Counter) metric.inc(line.labels, value);
      else metric.observe(line.labels, value);
    };
  }

  clear(): void {
    for (const owner of this.#byOwner.keys()) this.#forget(owner);
  }

  #linesOf(owner: string): Map<string, Line> {
    let lines = this.#byOwner.get(owner);
    if (!lines) {
      if (this.#byOwner.size >= this.#sweepSize) this.#sweep();
      lines = new Map();
      this.#byOwner.set(owner, lines);
    }
    return lines;
  }

  #sweep(): void {
    for (const owner of this.#byOwner.keys()) if (!this.#owners.exists(owner)) this.#forget(owner);
    this.#sweepSize = Math.max(MIN_SWEEP_SIZE, 2 * this.#byOwner.size);
  }

  #forget(owner: string): void {
    for (const { metric, labels } of this.#byOwner.get(owner)?.values() ?? []) metric.remove(labels);
    this.#byOwner.delete(owner);
  }
}

export function labelled(names: readonly string[], values: readonly string[]): Record<string, string> {
  const labels: Record<string, string> = {};
  for (const [index, name] of names.entries()) labels[name] = values[index] ?? '';
  return labels;
}
