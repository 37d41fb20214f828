/** Files for the tests of what the simulator reads. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { Failure } from '../../../src/cli/failure.ts';

/** Returns a function that saves text, bytes or a list of objects, and gives the path. */
export function useFiles() {
  const directory = mkdtempSync(join(tmpdir(), 'berth-inputs-'));
  afterAll(() => rmSync(directory, { recursive: true }));
  let count = 0;
  return (content) => {
    const path = join(directory, `file-${++count}`);
    writeFileSync(path, Array.isArray(content) ? content.map((it) => JSON.stringify(it)).join('\n---\n') : content);
    return path;
  };
}

/** What the user is told. */
export async function refusalOf(reading) {
  const error = await reading.then(
    () => new Error('it was read'),
    (thrown) => thrown,
  );
  if (!(error instanceof Failure)) throw error;
  return [error.message, ...error.details].join('\n');
}
