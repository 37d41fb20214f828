import { Counter, Histogram, type Registry } from 'prom-client';
import type { Labels } from '../api/meta.ts';

export interface SeriesSpec {
  readonly name: string;
  readonly help: string;
  /** Besides those that name the owner, and `replica_role` if the series has a role. */
  readonly labels: readonly string[];
  /** A histogram has them, and a counter does not. */
  readonly buckets?: readonly number[] | undefined;
}

/** What series may belong to: ClusterQueues, say. */
export interface Owners {
  /** What the names of their metrics start with. */
  readonly prefix: string;
  /** The names of the labels that tell owners apart. */
  readonly labels: readonly string[];
  labelsOf(owner: string): readonly string[];
  exists(owner: string): boolean;
}

const MIN_SWEEP_SIZE = 64;

/** A counter or a histogram whose series go when their owner does. */
export class Series {
  readonly #metric: Counter | Histogram;
  readonly #labelNames: string[];
  readonly #owners: Owners;
  readonly #role: (() => string) | undefined;
  readonly #byOwner = new Map<string, Map<string | undefined, Labels>>();
  /** A scrape sweeps. So does growth, as nobody may be scraping. */
  #sweepSize = MIN_SWEEP_SIZE;

  constructor(registry: Registry, { name, help, labels, buckets }: SeriesSpec, owners: Owners, role?: () => string) {
    this.#labelNames = [...owners.labels, ...labels, ...(role ? ['replica_role'] : [])];
    this.#owners = owners;
    this.#role = role;
    const spec = {
      name: owners.prefix + name,
      help,
      labelNames: this.#labelNames,
      registers: [registry],
      collect: (): void => this.#sweep(),
    };
    this.#metric = buckets ? new Histogram({ ...spec, buckets: [...buckets] }) : new Counter(spec);
  }

  /** Adds to a counter, or observes a value. */
  add(owner: string, values: readonly string[], value: number): void {
    const known = this.#byOwner.get(owner) ?? this.#enrol(owner);
    const key = values.length > 1 ? JSON.stringify(values) : values[0];
    let labels = known.get(key);
    if (!labels) {
      labels = labelled(this.#labelNames, [...this.#owners.labelsOf(owner), ...values, this.#role?.() ?? '']);
      known.set(key, labels);
    }
    if (this.#metric instanceof Counter) this.#metric.inc(labels, value);
    else this.#metric.observe(labels, value);
  }

  clear(): void {
    this.#byOwner.clear();
    this.#metric.reset();
  }

  #enrol(owner: string): Map<string | undefined, Labels> {
    if (this.#byOwner.size >= this.#sweepSize) this.#sweep();
    const known = new Map<string | undefined, Labels>();
    this.#byOwner.set(owner, known);
    return known;
  }

  #sweep(): void {
    for (const [owner, known] of this.#byOwner) {
      if (this.#owners.exists(owner)) continue;
      for (const labels of known.values()) this.#metric.remove(labels);
      this.#byOwner.delete(owner);
    }
    this.#sweepSize = Math.max(MIN_SWEEP_SIZE, 2 * this.#byOwner.size);
  }
}

export function labelled(names: readonly string[], values: readonly string[]): Labels {
  const labels: Labels = {};
  for (const [index, name] of names.entries()) labels[name] = values[index] ?? '';
  return labels;
}
