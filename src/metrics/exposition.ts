import type { Registry } from 'prom-client';
import { printableLines } from '../api/printable.ts';
import { TimeSlice } from '../kube/pacing.ts';

/** The text of a scrape. A thousand queues give some 200,000 lines, so admissions get their turn between metrics. */
export async function exposition(registry: Registry): Promise<string> {
  const slice = new TimeSlice();
  const parts: string[] = [];
  for (const { name } of registry.getMetricsAsArray()) {
    // The format has no escape for a control character, so a label holds the text of one.
    parts.push(printableLines(await registry.getSingleMetricAsString(name), '\\\\'));
    if (slice.spent) await slice.next();
  }
  return `${parts.join('\n')}\n`;
}
