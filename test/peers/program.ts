import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Child } from '../harness/child.ts';
import type { Cluster } from '../harness/index.ts';
import type { WebhookRule } from '../harness/operators/operator.ts';
import { openEndpoint, registerWebhooks } from '../harness/operators/webhooks.ts';

/** Another project's real controller. */
export interface Program {
  /** The simulated operator whose place it takes. */
  operator: string;
  /** The variable that gives its path. */
  variable: string;
  /** Other variables without which it cannot run. */
  needs?: string[];
  /** Each port that it opens must be turned off, or bound to `webhook.host`. $KUBECONFIG is set for it. */
  command(setting: Setting): Command | Promise<Command>;
  webhooks?: (WebhookRule & { path: string })[];
}

export interface Command {
  args: string[];
  env?: NodeJS.ProcessEnv;
}

export interface Setting {
  cluster: Cluster;
  kubeconfig: string;
  /** `certDir` holds tls.crt and tls.key. */
  webhook: { host: string; port: number; certDir: string };
  /** Writes a file for the program, and returns its path. */
  file(name: string, text: string): string;
}

/** Returns once its webhooks answer. It runs until the cluster stops. */
export async function startProgram(cluster: Cluster, program: Program): Promise<Child> {
  const { operator, variable, webhooks = [] } = program;
  const { kubeconfig } = cluster;
  const certDir = join(cluster.dir, operator);
  mkdirSync(certDir);
  const file = (name: string, text: string): string => {
    writeFileSync(join(certDir, name), text);
    return join(certDir, name);
  };
  const endpoint = await openEndpoint(cluster);
  file('tls.crt', endpoint.cert);
  file('tls.key', endpoint.key);
  const webhook = { host: endpoint.listen, port: endpoint.port, certDir };
  const { args, env } = await program.command({ cluster, kubeconfig, webhook, file });
  const child = new Child(resolve(process.env[variable] ?? ''), args, { env: { KUBECONFIG: kubeconfig, ...env } });
  cluster.onStop(() => child.stop('SIGKILL'));
  const registered = registerWebhooks(cluster, operator, endpoint, webhooks);
  const ended = child.exited.then(() => Promise.reject(new Error(`${variable} ended:\n${child.lines.join('\n')}`)));
  await Promise.race([registered, ended]);
  return child;
}
