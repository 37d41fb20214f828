import { expect, test } from 'vitest';
import { forecastAndTruth } from '../../model/forecasts.ts';
import { forWorlds, scenario } from '../../model/scenarios.ts';

test('with exact run times and no later arrivals, every job starts when it was forecast to', async () => {
  const seen = new Set();
  await forWorlds(scenario, 25, (world) => {
    const { forecast, truth, decisions } = forecastAndTruth(world);
    expect(forecast).toEqual(truth);
    for (const kind of decisions) seen.add(kind);
  });
  expect([...seen]).toEqual(expect.arrayContaining(['admitted', 'preempts', 'holds']));
}, 300_000);
