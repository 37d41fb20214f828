/** Prometheus's text format, read back. */

export interface Sample {
  name: string;
  labels: Record<string, string>;
  value: number;
}

const LABEL = /(\w+)="((?:[^"\\\n]|\\["\\n])*)"/g;
const SAMPLE = new RegExp(`^(\\w+)(?:\\{((?:${LABEL.source},?)*)\\})? (?<value>\\S+)$`);

/** Throws at a line that is neither a comment nor a sample. */
export function samplesOf(text: string): Sample[] {
  const lines = text.split('\n').filter((line) => line && !line.startsWith('#'));
  return lines.map((line) => {
    const match = SAMPLE.exec(line);
    if (!match) throw new Error(`not a sample: ${line}`);
    const labels = [...(match[2] ?? '').matchAll(LABEL)].map(([, name, value = '']) => [
      name,
      value.replace(/\\(.)/g, (_, escaped) => (escaped === 'n' ? '\n' : escaped)),
    ]);
    const value = Number(match.groups?.value?.replace('Inf', 'Infinity'));
    return { name: match[1] ?? '', labels: Object.fromEntries(labels), value };
  });
}

/** The values of each name, by the values of their labels but `replica_role`, in the order of the labels' names. */
export function valuesOf(samples: readonly Sample[]): Record<string, Record<string, number>> {
  const values: Record<string, Record<string, number>> = {};
  for (const { name, labels, value } of samples) {
    const names = Object.keys(labels).filter((label) => label !== 'replica_role');
    values[name] ??= {};
    values[name][
      names
        .sort()
        .map((label) => labels[label])
        .join()
    ] = value;
  }
  return values;
}
