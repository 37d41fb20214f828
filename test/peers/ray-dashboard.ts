/** Stands in for Ray itself, which the real KubeRay asks about its jobs and applications. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { type Api, type Cluster, ignore, type Json } from '../harness/index.ts';
import { isTrue } from '../harness/operators/status.ts';
import { claimPort } from '../harness/ports.ts';

/** Returns a URL for $HTTP_PROXY. It answers for every head by itself, and passes nothing on. */
export async function serveRayDashboards(cluster: Cluster): Promise<string> {
  const port = await claimPort();
  const server = createServer(({ url = '' }, response) => {
    answer(cluster.api, url).then(
      (body) => response.end(JSON.stringify(body)),
      (error) => response.writeHead(500).end(String(error)),
    );
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  cluster.onStop(async () => server.close().closeAllConnections());
  return `http://127.0.0.1:${port}`;
}

async function answer(api: Api, url: string): Promise<Json> {
  const [, jobId, stop] = /\/api\/jobs\/([^/]+)(\/stop)?$/.exec(url) ?? [];
  if (jobId) return stop ? { stopped: true } : { status: await statusOf(api, jobId) };
  if (!url.endsWith('/api/serve/applications/')) return {};
  await Promise.all(
    (await api.list('RayService')).map((service) => api.create(endpointsOf(service)).catch(ignore(409))),
  );
  return { applications: { model: { status: 'RUNNING' } } };
}

/** A Ray job ends as its submitter does. */
async function statusOf(api: Api, jobId: string): Promise<string> {
  const job = (await api.list('RayJob')).find(({ status }) => status?.jobId === jobId);
  const submitter = job && (await api.find('Job', job.metadata.name, job.metadata.namespace));
  if (isTrue(submitter, 'Failed')) return 'FAILED';
  return isTrue(submitter, 'Complete') ? 'SUCCEEDED' : 'RUNNING';
}

/** A service is Ready only with an endpoint, and simulated pods have no address. This one is kept for examples. */
function endpointsOf({ metadata: { name, namespace, uid } }: Json): Json {
  return {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name, namespace, labels: { 'kubernetes.io/service-name': `${name}-serve-svc` } },
    addressType: 'IPv4',
    endpoints: [{ addresses: ['192.0.2.1'], conditions: { ready: true }, targetRef: { uid } }],
  };
}
