/** Reaching the API server, and what to tell the user when that fails. */
import { type ConnectOptions, KubeClient } from '../kube/client.ts';
import { CredentialError } from '../kube/connection/credentials.ts';
import { hasStatus, messageOf, TransportError } from '../kube/errors.ts';
import { Failure } from './failure.ts';

export async function connect(options: ConnectOptions): Promise<KubeClient> {
  try {
    return await KubeClient.connect(options);
  } catch (error) {
    throw new Failure(messageOf(error));
  }
}

/** For a call that any user of the cluster may make. */
export function connectionFailure(error: unknown, server: string): Failure | undefined {
  if (error instanceof CredentialError) {
    const [message = '', ...hint] = error.message.split(/\r?\n/);
    return new Failure(message, hint);
  }
  if (error instanceof TransportError) {
    const remedy = 'check that it is up, and the server and certificate authority in the kubeconfig';
    return new Failure(`cannot reach the API server at ${server}: ${messageOf(error.cause)}`, [remedy]);
  }
  if (!hasStatus(error, 401, 403)) return undefined;
  const remedy = 'log in again, or renew the token or the certificate in the kubeconfig';
  return new Failure(`the API server at ${server} rejects the credentials: ${messageOf(error)}`, [remedy]);
}
