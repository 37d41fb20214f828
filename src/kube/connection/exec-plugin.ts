/** Runs a kubeconfig's credential plugin as kubectl does: it has standard error, and may prompt on a terminal. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { z } from 'zod';
import { readDocuments, textOf } from '../../api/documents.ts';
import type { Cluster, Exec } from './kubeconfig-file.ts';

/** The extension of a cluster that is meant for its plugin. */
const EXTENSION = 'client.authentication.k8s.io/exec';

const statusSchema = z.object({
  token: z.string().optional(),
  clientCertificateData: z.string().optional(),
  clientKeyData: z.string().optional(),
  expirationTimestamp: z.string().optional(),
});

export type PluginCredential = z.output<typeof statusSchema>;

/** `ca` is the cluster's certificate authority, wherever the kubeconfig keeps it. `signal` ends the plugin. */
export async function runPlugin(
  exec: Exec,
  cluster: Cluster,
  ca: Buffer | undefined,
  signal: AbortSignal,
): Promise<PluginCredential> {
  const { apiVersion, command, args = [], env = [], installHint } = exec;
  if (!command) throw new Error("the kubeconfig's credential plugin has no command");
  const failure = (what: string): Error => new Error(`the credential plugin ${command} ${what}`);
  const { interactiveMode: mode = '' } = exec;
  if (!['', 'Never', 'IfAvailable', 'Always'].includes(mode))
    throw failure(`has the interactiveMode ${mode}, which is none of Never, IfAvailable and Always`);
  const interactive = mode !== 'Never' && isatty(0);
  if (mode === 'Always' && !interactive) throw failure('has to prompt, but standard input is not a terminal');

  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster, ca) : undefined };
  const child = spawn(command, args, {
    env: {
      ...process.env,
      ...Object.fromEntries(env.map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
    },
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    signal,
  });
  const [[code, killedBy], output] = await Promise.all([once(child, 'close'), buffer(child.stdout)]).catch((error) => {
    throw error.code === 'ENOENT'
      ? failure(`was not found${installHint ? `\n${installHint}` : ''}`)
      : failure(`cannot be run: ${error.message}`);
  });
  if (code !== 0) throw failure(killedBy ? `was ended by ${killedBy}` : `failed with exit code ${code}`);

  // The output is never quoted, as it may hold a secret.
  const read = readDocuments(textOf(output as Buffer<ArrayBuffer>));
  const status = z.object({ status: statusSchema }).safeParse('documents' in read && read.documents[0]).data?.status;
  if (status?.token || (status?.clientCertificateData && status.clientKeyData)) return status;
  throw failure('printed no ExecCredential with a token, or with a certificate and its key');
}

function clusterInfo(cluster: Cluster, ca: Buffer | undefined): object {
  const { extensions, 'certificate-authority': _, ...settings } = cluster;
  const config = extensions?.find(({ name }) => name === EXTENSION)?.extension ?? null;
  return { ...settings, 'certificate-authority-data': ca?.toString('base64'), config };
}
