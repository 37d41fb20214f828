import { messageOf } from '../../kube/errors.ts';
import type { Session } from '../cluster/session.ts';
import { EXIT, type ExitCode, Failure } from '../failure.ts';
import { MAX_BYTES } from '../simulate/objects.ts';
import { takeSnapshot } from '../snapshot/documents.ts';
import { render, write } from '../terminal.ts';
import { dataText } from '../views/data.ts';

export async function run(session: Session): Promise<ExitCode> {
  const { documents, notes } = await takeSnapshot(session);
  const text =
    session.flags.output === 'json'
      ? dataText({ apiVersion: 'v1', kind: 'List', items: documents }, 'json')
      : documents.map((document) => dataText(document, 'yaml')).join('---\n');
  await write(text).catch((error) => {
    throw new Failure(`cannot write the snapshot: ${messageOf(error)}`);
  });
  if (text.length > MAX_BYTES)
    notes.push(`A file for simulate may have ${MAX_BYTES / 2 ** 20} MiB, so split this one between its documents`);
  const lines = notes.map((note) => [['dim', note] as const]);
  await write(render(lines, process.stderr), process.stderr);
  return EXIT.ok;
}
