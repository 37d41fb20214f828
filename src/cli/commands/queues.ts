import { type QueueNode, QueueTree } from '../../reports/queue-tree.ts';
import { viewOf } from '../../reports/view/index.ts';
import { policyOf } from '../cluster/policy.ts';
import { readCluster } from '../cluster/reading.ts';
import type { Session } from '../cluster/session.ts';
import { withFirstStarts } from '../explain/first-starts.ts';
import { EXIT, type ExitCode, Failure } from '../failure.ts';
import { treeLines } from '../views/queues.ts';

const MAX_WAITERS = 5;

export async function run(session: Session, names: string[]): Promise<ExitCode> {
  const policy = await policyOf(session);
  const seen = await readCluster(session, policy, false);
  const { core, access } = seen;
  const namespace = session.flags.allNamespaces ? undefined : session.flags.namespace;
  const { roots } = new QueueTree(viewOf(core, Date.now(), access), access, namespace);
  const chosen = names.length > 0 ? names.flatMap((name) => named(session, roots, name)) : roots;
  const items = await withFirstStarts(session, policy, seen, chosen, MAX_WAITERS + 1);
  const options = { here: session.namespace, now: Date.now(), maxWaiters: names.length > 0 ? Infinity : MAX_WAITERS };
  const none = `No queue${session.unseen.size > 0 ? ' can be seen' : ' exists'}${namespace ? ` for namespace ${namespace}` : ''}.`;
  await session.answer({ items }, () => (items.length > 0 ? treeLines(items, options) : [[none]]));
  return EXIT.ok;
}

function named(session: Session, roots: readonly QueueNode[], name: string): QueueNode[] {
  const search = (node: QueueNode): QueueNode[] =>
    node.name === name || node.clusterQueue === name ? [node] : node.children.flatMap(search);
  const found = roots.flatMap(search);
  if (found.length > 0) return found;
  throw new Failure(`there is no ClusterQueue or cohort ${name}${session.unseen.size > 0 ? ' that you may see' : ''}`);
}
