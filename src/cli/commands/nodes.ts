import { viewOf } from '../../reports/view/index.ts';
import { policyOf } from '../cluster/policy.ts';
import { readCluster } from '../cluster/reading.ts';
import type { Session } from '../cluster/session.ts';
import { EXIT, type ExitCode, Failure } from '../failure.ts';
import { statusLine } from '../views/headroom.ts';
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
  const view = viewOf(core, Date.now());
  // Where one autoscaler is unseen, what the other can add is not the whole answer.
  const items = view
    .flavors(names.length > 0 ? names : undefined)
    .map((room) => (access.autoscalers ? room : { ...room, headroom: undefined }));
  const autoscalerStatus = view.autoscalerStatus();
  await session.answer({ items, autoscalerStatus }, () => [
    ...roomLines(items, names.length > 0, session.namespace, Date.now()),
    ...(autoscalerStatus ? [[], statusLine(autoscalerStatus)] : []),
  ]);
  return EXIT.ok;
}
