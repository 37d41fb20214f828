import * as fc from 'fast-check';
import { Gauge, Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { readDocuments } from '../../../src/api/documents.ts';
import { dataText } from '../../../src/cli/views/data.ts';
import { exposition } from '../../../src/metrics/exposition.ts';

const ODD = ['\u009b', '\u202e', '\u007f', '\u001b', '\r', '\u0085', '\u2028', '\t', '\0'];
const RAW = new RegExp(`[${ODD.join('')}]`);
const PARTS = [...ODD, '\n', '\\', '"', "'", ' ', '#', ': ', 'u', 'a', 'é', 'on', '0o7', '1e3', '12:30', '~', '-'];

test('-o yaml and -o json hold no control character, and read back as they were', async () => {
  const text = fc.string({ unit: fc.constantFrom(...PARTS), maxLength: 60, size: 'medium' });
  const roundTrip = (value) => {
    const data = { items: [{ summary: value }], amounts: { [`k${value}`]: 1 } };
    const [yaml, json] = [dataText(data, 'yaml'), dataText(data, 'json')];
    expect(yaml + json).not.toMatch(RAW);
    expect([parse(yaml), ...readDocuments(yaml).documents, JSON.parse(json)]).toEqual([data, data, data]);
  };
  for (const part of PARTS) roundTrip(part);
  await fc.assert(fc.property(text, roundTrip), { seed: 1, numRuns: 200 });
  expect(dataText({ outlook: 'Waits' }, 'yaml')).toBe('outlook: Waits\n');
});

test("a metric's label holds no control character, and no escape that Prometheus would refuse", async () => {
  const registry = new Registry();
  new Gauge({ name: 'g', help: 'h', labelNames: ['name'], registers: [registry] }).set(
    { name: 'a\\\r\n\u009b\u202e' },
    1,
  );
  expect(await exposition(registry)).toContain(String.raw`g{name="a\\\\u000d\n\\u009b\\u202e"} 1`);
});
