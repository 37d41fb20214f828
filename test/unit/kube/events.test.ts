import { expect, test } from 'vitest';
import { MAX_BACKLOG, Recorder } from '../../../src/kube/events.ts';
import { Workers } from '../../../src/kube/workers/work-queue.ts';
import { lifetime, log, mockServer, THINGS, thing, until } from './mock-server.ts';

async function recorderOver(answer) {
  const { client, calls } = await mockServer(answer);
  const workers = new Workers({ concurrency: 4, log, signal: lifetime().signal });
  const recorder = new Recorder(client, workers, { component: 'berth', log });
  return { calls, record: (type, message) => recorder.record(THINGS, thing('a', 1), type, 'Reason', message) };
}

test('repeats raise the count, and an Event that expired is created again', async () => {
  const { calls, record } = await recorderOver((call) => call.reply({}, call.method === 'PATCH' ? 404 : 201));
  record('Normal', 'again');
  record('Normal', 'again');
  await until(() => expect(calls).toHaveLength(1));
  record('Normal', 'again');
  await until(() =>
    expect(calls.map((call) => `${call.method} ${call.body.count}`)).toEqual(['POST 2', 'PATCH 3', 'POST 3']),
  );
});

test('a failure is dropped, and a long message is cut between characters', async () => {
  const { calls, record } = await recorderOver((call) => call.reply({}, 500));
  record('Warning', '😀'.repeat(1000));
  record('Warning', 'next');
  await until(() => expect(calls.map((call) => call.body.message)).toEqual([`${'😀'.repeat(255)}...`, 'next']));
});

test('a full backlog sheds its oldest Normal events', async () => {
  const { calls, record } = await recorderOver((call, n) => n < 2 && call.reply({}));
  record('Warning', 'kept');
  for (let i = 0; i < MAX_BACKLOG + 4; i++) record('Normal', String(i));
  await until(() => expect(calls.map((call) => call.body.message)).toEqual(['kept', '5']));
});
