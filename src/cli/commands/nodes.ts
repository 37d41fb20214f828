import { viewOf } from '../../reports/view/index.ts';
import { policyOf } from '../cluster/policy.ts';
import { readCluster } from '../cluster/reading.ts';
import type { Session } from '../cluster/session.ts';
import { EXIT, type ExitCode, Failure } from '../failure.ts';
import { roomLines } from '../views/nodes.ts';

export async function run(session: Session, names: string[]): Promise<ExitCode> {
  const { core, access } = await readCluster(session, await policyOf(session), true);
  if (!access.nodes) {
    const advice =
      'Free room takes the right to list all nodes and pods. `berth explain` shows what the controller found.';
    await session.answer({ items: [] }, () => [[advice]]);
    return EXIT.error;
  }
  const missing = names.find((name) => !core.catalog.flavors.has(name));
  if (missing !== undefined)
    throw new Failure(`there is no flavor ${missing}${access.queues ? '' : ' that you may see'}`);
  const items = viewOf(core, Date.now()).flavors(names.length > 0 ? names : undefined);
  await session.answer({ items }, () => roomLines(items, names.length > 0));
  return EXIT.ok;
}
