import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { autoscalerStatusOf } from '../../../src/api/autoscaler-status.ts';
import { statusConfigMap } from '../../harness/autoscalers/status-config-map.ts';

const AT = new Date('2030-01-31T09:05:07.120Z');
const counts = { ready: 2, notStarted: 1, resourceUnready: 0, unregistered: 1, longUnregistered: 1 };
const group = { name: 'gpu', min: 0, max: 9, target: 5, counts, isHealthy: true, scaleUp: 'Backoff', candidates: 0 };
const backoffInfo = { errorCode: 'timeout', errorMessage: 'it took: too long' };
const status = {
  isHealthy: true,
  counts,
  groups: [
    { ...group, backoffInfo },
    { ...group, name: '1234', scaleUp: 'NoActivity' },
  ],
};
const read = (text, annotations?) =>
  autoscalerStatusOf({ metadata: { name: 's', annotations }, data: { status: text } });

test.each([
  ['yaml', 'timeout: it took: too long'],
  ['text', ''],
])('the %s format gives bounds, counts, health and back-off, whatever its line ends', (format, backoff) => {
  const figures = {
    maxSize: 9,
    target: 5,
    registered: 3,
    ready: 2,
    notStarted: 1,
    longUnregistered: 1,
    isHealthy: true,
  };
  const text = statusConfigMap(status, format, AT).data.status;
  expect(read(text)).toMatchObject({
    updatedAt: AT.getTime(),
    report: {
      isHealthy: true,
      registered: 3,
      groups: [
        { name: 'gpu', ...figures, backoff },
        { name: '1234', ...figures, backoff: undefined },
      ],
    },
  });
  expect(read(`\uFEFF${text.replaceAll('\n', '\r\n')}`)).toEqual(read(text));
  expect(autoscalerStatusOf(statusConfigMap(undefined, format, AT)).report).toBe('initializing');
});

test.each([
  ['2030-01-31 09:05:07.123456789 +0000 UTC', '2030-01-31T09:05:07.123Z'],
  ['2030-01-31 09:05:07 +0000 UTC', '2030-01-31T09:05:07Z'],
  ['2030-01-31 10:35:07.5 +0130 XYZ m=+1.5', '2030-01-31T09:05:07.500Z'],
  ['yesterday', undefined],
])('the time %s is %s', (text, time) => {
  const { updatedAt } = read('', { 'cluster-autoscaler.kubernetes.io/last-updated': text });
  expect(updatedAt).toBe(time && Date.parse(time));
});

test.each(['', '{', '- 1', 'autoscalerStatus: Running\nnodeGroups: [{name: a, health: {maxSize: -1}}]'])(
  '%j cannot be read',
  (text) => expect(read(text).report).toBe('unreadable'),
);

test('a status that is cut or garbled never throws, and gives only whole numbers', async () => {
  const texts = fc.constantFrom('yaml', 'text').map((format) => statusConfigMap(status, format, AT).data.status);
  const property = fc.property(texts, fc.nat(2000), fc.nat(40), fc.string(), (text, at, length, junk) => {
    const { report } = read(text.slice(0, at) + junk + text.slice(at + length));
    for (const { maxSize, target, ready } of report.groups ?? [])
      expect([maxSize, target, ready].every((n) => Number.isSafeInteger(n) && n >= 0)).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
