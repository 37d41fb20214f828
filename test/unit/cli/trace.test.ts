import { describe, expect, test } from 'vitest';
import { readClusterFiles } from '../../../src/cli/simulate/cluster-files.ts';
import { withColumn } from '../../../src/cli/simulate/column-flag.ts';
import { readTrace } from '../../../src/cli/simulate/trace.ts';
import { clusterQueue, flavor, GPU, localQueue, node, priorityClass } from '../../harness/builders.ts';
import { refusalOf, useFiles } from './simulate-inputs.ts';

const file = useFiles();
const cluster = await readClusterFiles([
  file([
    flavor({ nodeLabels: { pool: 'ours' } }),
    node({ name: 'ours', gpu: 8, cpu: 64, labels: { pool: 'ours' } }),
    node({ name: 'theirs', gpu: 16 }),
    clusterQueue({ name: 'shared', gpu: 64, cpu: 64 }),
    localQueue({ namespace: 'a', clusterQueue: 'shared' }),
    localQueue({ namespace: 'b', clusterQueue: 'shared' }),
    localQueue({ namespace: 'b', name: 'night', clusterQueue: 'shared' }),
    priorityClass('high', 100),
  ]),
]);

async function read(content, ...flags) {
  const notes = new Set<string>();
  const columns = flags.reduce((earlier, flag) => withColumn(flag, earlier), {});
  const jobs = await readTrace(file(content), { ...cluster, columns, notes });
  return { jobs: jobs.map(({ line: _, ...job }) => job), notes: [...notes].join('\n') };
}

const HEADER = `name,queue,submit,duration,pods,priority,limit,user,${GPU},cpu`;
const ROWS = ['train,a/main,0,5400,2,high,7200,José,8,1.5', 'eval,b/night,1250,600.5,,-5,UNLIMITED,,0,500m'];
const CLEAN = `${[HEADER, ...ROWS].join('\n')}\n`;
const JOBS = [
  {
    ...{ name: 'train', namespace: 'a', queue: 'main', submit: 0, duration: 5400, pods: 2 },
    ...{ priority: 100, limit: 7200, user: 'José', requests: { [GPU]: '8', cpu: '1.5' } },
  },
  {
    ...{ name: 'eval', namespace: 'b', queue: 'night', submit: 1250, duration: 600.5, pods: 1 },
    ...{ priority: -5, requests: { cpu: '500m' } },
  },
];
const german = CLEAN.replaceAll(',', ';').replace(/(\d)\.5/g, '$1,5');

test.each(
  Object.entries({
    clean: CLEAN,
    'with a byte order mark and CRLF': `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`,
    'in UTF-16 with tabs': Buffer.from(`\uFEFF${CLEAN.replaceAll(',', '\t')}`, 'utf16le'),
    'with semicolons, decimal commas and thousands': german.replace('1250', '1.250').replace('5400', '5 400'),
    'with quoted thousands': CLEAN.replace('1250', '"1,250"'),
    'with quotes and spaces': CLEAN.replace(/[^,\n]+/g, ' "$&" '),
    'with empty rows and columns': `\n${CLEAN.replaceAll('\n', ',,\n,,,\n\n')}`,
    'under a title': `Jobs of "March\n\n${CLEAN}`,
    'with a header in capitals, and out of order': [HEADER.toUpperCase(), ...ROWS.toReversed()].join('\n'),
  }),
)('reads a trace %s', async (_, content) => {
  expect((await read(content)).jobs).toEqual(JOBS);
});

describe('times', () => {
  const submits = async (...cells) => {
    const { jobs } = await read(`queue;submit;duration\n${cells.map((cell) => `a/main;${cell};1\n`).join('')}`);
    return jobs.map(({ submit }) => submit);
  };

  test.each([
    [5400, ['5400', '5.4e3', '90m', '1h30m', '1h 30m', '1.5h', '1,5 hours', '90 min', '01:30:00', 'PT1H30M']],
    [183_600, ['2-03:00:00', '2-03', '2-03:00', '2d3h', '51:00:00', '2 days, 3:00:00', '2 days 03:00:00', 'P2DT3H']],
  ])('reads %i seconds', async (seconds, cells) => {
    expect(await submits(...cells)).toEqual(cells.map(() => seconds));
  });

  test.each([
    ['2025-03-13T23:30:00Z', '2025-03-14T02:00:00+01:00'],
    ['2025-03-13 23:30', '2025/03/14 01:00:00'],
    ['13.3.2025 23:30', '14.03.2025 01:00:00'],
    ['3/12/2025 11:30 PM', '3/13/2025 1:00:00 AM'],
    ['12/03/2025 23:30', '13/03/2025 01:00'],
    ['1741908600', '1741914000'],
  ])('counts from %s', async (first, second) => {
    expect(await submits(second, first)).toEqual([0, 5400]);
  });

  test.each([
    [['01:30'], /line 2: submit "01:30" may be hours and minutes/],
    [['1', '1.250'], /line 3: submit "1.250" may have a decimal mark or a thousands separator/],
    [['0,5', '1.125h'], /line 3: .* may have a decimal mark/],
    [['3/4/2025 09:00'], /may have the day or the month first/],
    [['2025-02-30 09:00'], /is not a date/],
    [['2025-02-03 09:00', '60'], /line 3: .* is a time from the start, but the first job's is a date/],
    [['45720.396', '45721'], /line 2: .* may be a spreadsheet's number for a date/],
    [['1741908600000'], /too far in the future/],
    [['-1'], /is negative/],
    [['3 months'], /is not a time/],
  ])('refuses %j', async (cells, cause) => {
    expect(await refusalOf(submits(...cells))).toMatch(cause);
  });
});

test.each([
  ['', /it is empty/],
  [HEADER, /a header, but no jobs/],
  [CLEAN.replace('b/night', 'b/day'), /line 3: queue "b\/day" is not a LocalQueue; the cluster has a\/main/],
  [CLEAN.replace('a/main', 'main'), /line 2: queue "main" fits several LocalQueues, a\/main and b\/main/],
  [CLEAN.replace(GPU, 'gpus'), /line 1: the column "gpus" is neither a field .* nor a resource/],
  [CLEAN.replace('user', ''), /the column number 8, which has no header, is neither/],
  [CLEAN.replace('user', 'CPU'), /the column "cpu" is there twice/],
  [CLEAN.replace('duration', 'elapsed'), /there is no column "duration"; .* --column duration=HEADER/],
  [CLEAN.replace('1250', '1,250'), /line 3: it has 11 cells, but the header has 10/],
  [CLEAN.replace(',500m', ''), /line 3: it has 9 cells/],
  [CLEAN.replace('eval', '"eval'), /line 3: a quote is never closed/],
  [`\r\n\r\n${CLEAN.replace('600.5', '')}`, /line 5: duration is empty/],
  [CLEAN.replace(',8,', ',0.5,'), /line 2: .* part of a device/],
  [CLEAN.replace('500m', '16GB'), /line 3: cpu "16GB" is not a quantity/],
  [CLEAN.replace(',2,', ',0,'), /line 2: pods "0" is not a whole number from 1/],
  [CLEAN.replace('high', 'top'), /neither a number nor a priority class/],
  [CLEAN.replace('train', 'x'.repeat(257)), /limit of 256 characters/],
  [Buffer.from(CLEAN, 'latin1'), /line 2: user .* is not in UTF-8/],
  ['PK\u0003\u0004\0\0', /it is not text/],
])('refuses trace %#, with the cause', async (content, cause) => {
  expect(await refusalOf(read(content))).toMatch(cause);
});

describe('--column', () => {
  const FOREIGN = 'at,tenant,took,gpus,state\n0,a,60,8,ok\n1,night,60,12,ok\n2,a,60,64,ok\n3,a,60,9,ok\n';
  const flags = ['queue=tenant', 'submit=at', 'duration=took', `${GPU}=gpus`];
  const shapes = ({ jobs }) => jobs.map((job) => `${job.namespace}/${job.queue} ${job.pods}x${job.requests[GPU]}`);

  test("splits a total among pods that fit the queue's nodes, and says what it assumed", async () => {
    const trace = await read(FOREIGN, ...flags, 'ignore=*');
    expect(shapes(trace)).toEqual(['a/main 1x8', 'b/night 2x6', 'a/main 8x8', 'a/main 3x3']);
    expect(trace.notes).toMatch(/left out: "state".*a is a\/main and night is b\/night.*a job's total.*3 jobs/s);
  });

  test("splits nothing where the trace gives pods, or a pod's requests under their own name", async () => {
    expect(shapes(await read('at,tenant,took,gpus,pods\n0,a,60,12,1', ...flags))).toEqual(['a/main 1x12']);
    expect(shapes(await read(`queue,submit,duration,${GPU}\na,0,60,12`))).toEqual(['a/main 1x12']);
  });

  test('ignores only the columns that it names', async () => {
    expect((await read(FOREIGN, ...flags, 'ignore=State')).jobs).toHaveLength(4);
    expect(await refusalOf(read(FOREIGN, ...flags, 'ignore=other'))).toMatch(/"state" is neither/);
    expect(await refusalOf(read(CLEAN, 'user=who'))).toMatch(/no column "who", which --column names/);
  });

  test.each(['gpus', 'gpus=gpus', 'queue=', 'submit=again'])('refuses %s', (flag) => {
    expect(() => withColumn(flag, { submit: 'at' })).toThrow(/give|twice/i);
  });
});

test('gives each job a name of its own', async () => {
  const rows = ['x', 'x', 'x#2', '', 'job-4'].map((name, index) => `${name},a/main,${index},1`);
  const { jobs } = await read(['name,queue,submit,duration', ...rows].join('\n'));
  expect(jobs.map(({ name }) => name)).toEqual(['x', 'x#3', 'x#2', 'job-4#2', 'job-4']);
});

test('names up to ten bad rows at once', async () => {
  const linesIn = async (...rows) =>
    (await refusalOf(read(['queue,submit,duration', ...rows].join('\n')))).split('\n').slice(1);
  expect(await linesIn('a/main,0,soon', 'a/main,0,1', 'a/main,,1')).toEqual([
    expect.stringMatching(/^line 2: duration/),
    'line 4: submit is empty',
  ]);
  expect((await linesIn(...Array(30).fill('a/main,,1'))).slice(9)).toEqual([
    'line 11: submit is empty',
    'and more, from line 12',
  ]);
});
