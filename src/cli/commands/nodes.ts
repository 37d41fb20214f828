import type { ResourceFlavor } from '../../api/kueue/index.ts';
import { roomOf } from '../../reports/view/flavor-room.ts';
import { policyOf } from '../cluster/policy.ts';
import { readCluster } from '../cluster/reading.ts';
import type { Session } from '../cluster/session.ts';
import { EXIT, type ExitCode, Failure } from '../failure.ts';
import { roomLines } from '../views/nodes.ts';

const ALL_NODES: ResourceFlavor = { metadata: { name: '(all nodes)' } };

export async function run(session: Session, names: string[]): Promise<ExitCode> {
  const { state, access } = await readCluster(session, await policyOf(session), true);
  const { flavors } = state.catalog;
  if (!access.nodes) {
    const advice =
      'Free room takes the right to list all nodes and pods. `berth explain` shows what the controller found.';
    await session.answer({ items: [] }, () => [[advice]]);
    return EXIT.error;
  }
  const missing = names.find((name) => !flavors.has(name));
  if (missing !== undefined)
    throw new Failure(`there is no flavor ${missing}${access.queues ? '' : ' that you may see'}`);
  const chosen = (names.length > 0 ? names : [...flavors.keys()].sort()).flatMap((name) => flavors.get(name) ?? []);
  const items = (chosen.length > 0 ? chosen : [ALL_NODES]).map((flavor) => roomOf(state, flavor));
  await session.answer({ items }, () => roomLines(items, names.length > 0));
  return EXIT.ok;
}
