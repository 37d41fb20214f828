import { execFile } from 'node:child_process';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { ROOT, tool } from '../harness/child.ts';
import { berthCommand } from '../harness/cli.ts';

/** Runs printed commands as a user would, in a shell in the cluster's directory. The first failure throws. */
export async function paste(cluster, commands) {
  const env = {
    ...process.env,
    PATH: `${tool('')}:${process.env.PATH}`,
    KUBECONFIG: cluster.kubeconfig,
    KUBECACHEDIR: join(cluster.dir, 'kubectl-cache'),
  };
  const words = berthCommand().map((word) => `'${word.includes('/') ? resolve(ROOT, word) : word}'`);
  for (const command of commands) {
    const script = `berth() { ${words.join(' ')} "$@"; }\n${command}`;
    await promisify(execFile)('sh', ['-c', script], { cwd: cluster.dir, env });
  }
}
