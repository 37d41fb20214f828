/** The real operators of the frameworks for machine learning and data. An address of "0" turns a server off. */
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { Api } from '../harness/index.ts';
import { looseCrd } from '../harness/loose-crd.ts';
import { installCrds } from '../harness/manifests.ts';
import { Manager } from '../harness/operators/manager.ts';
import { sparkDrivers } from '../harness/operators/spark.ts';
import { TRAINING_KINDS } from '../harness/operators/training.ts';
import type { Program, Setting } from './program.ts';
import { serveRayDashboards } from './ray-dashboard.ts';

const NO_PROBES = '--health-probe-bind-address=0';

export const KUBERAY: Program = {
  operator: 'kuberay',
  variable: 'KUBERAY_BIN',
  command: async ({ cluster }) => ({
    args: ['--metrics-addr=0', NO_PROBES, '--enable-leader-election=false'],
    env: { HTTP_PROXY: await serveRayDashboards(cluster), NO_PROXY: '', no_proxy: '', ENABLE_WEBHOOKS: 'false' },
  }),
};

export const TRAINER: Program = {
  operator: 'trainer',
  variable: 'TRAINER_BIN',
  command({ webhook, file }) {
    const configuration = {
      apiVersion: 'config.trainer.kubeflow.org/v1alpha1',
      kind: 'Configuration',
      webhook: { host: webhook.host, port: webhook.port },
      certManagement: { enable: false },
      metrics: { bindAddress: '0' },
      health: { healthProbeBindAddress: '0' },
    };
    return { args: ['--config', file('config.json', JSON.stringify(configuration))], env: withCertificate(webhook) };
  },
  webhooks: webhooksOf('trainer.kubeflow.org', 'v1alpha1', 'TrainJob', ['Mutating', 'Validating']),
};

/** As released, it issues its own certificate and serves it on every interface. It needs a build that does neither. */
export const TRAINING_OPERATOR: Program = {
  operator: 'training-operator',
  variable: 'TRAINING_OPERATOR_BIN',
  command: ({ webhook }) => ({
    args: [
      '--metrics-bind-address=0',
      NO_PROBES,
      `--webhook-server-port=${webhook.port}`,
      ...Object.keys(TRAINING_KINDS).map((kind) => `--enable-scheme=${kind}`),
    ],
    env: withCertificate(webhook),
  }),
  webhooks: Object.keys(TRAINING_KINDS).flatMap((kind) => webhooksOf('kubeflow.org', 'v1', kind, ['Validating'])),
};

/** As released, it answers health checks on port 8080 of every interface. It needs a build that keeps to loopback. */
export const MPI_OPERATOR: Program = {
  operator: 'mpi-operator',
  variable: 'MPI_OPERATOR_BIN',
  command: () => ({ args: ['--lock-namespace=kube-system', '--kube-api-qps=50', '--kube-api-burst=100'] }),
};

export const APP_WRAPPER: Program = {
  operator: 'appwrapper',
  variable: 'APPWRAPPER_BIN',
  async command({ cluster }) {
    const off = { bindAddress: '0' };
    const configuration = { webhooksEnabled: false, controllerManager: { metrics: off, health: off } };
    const metadata = { name: 'appwrapper-operator-config', namespace: 'kube-system' };
    const data = { 'config.yaml': JSON.stringify(configuration) };
    await cluster.api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
    return { args: [], env: { NAMESPACE: metadata.namespace } };
  },
};

const SPARK = 'sparkoperator.k8s.io';
/** Each submission starts a JVM, which lives too briefly to gain from optimizing. */
const BRIEF_JVM = '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC';
const OTHER_SPARK_KINDS = [
  { version: 'v1beta2', kind: 'ScheduledSparkApplication', plural: 'scheduledsparkapplications' },
  { version: 'v1alpha1', kind: 'SparkConnect', plural: 'sparkconnects' },
].map((names) => looseCrd({ group: SPARK, namespaced: true, ...names }));

/**
 * Its controller and its webhook, which needs a build like the training operator's. The spark-submit of $SPARK_HOME
 * makes the driver. No driver really runs, so executors are simulated.
 */
export const SPARK_OPERATOR: Program[] = [
  {
    operator: 'spark-operator',
    variable: 'SPARK_OPERATOR_BIN',
    needs: ['SPARK_HOME'],
    async command({ cluster }) {
      await installCrds(cluster.api, OTHER_SPARK_KINDS);
      const drivers = new Manager(new Api(cluster.backend.access), [sparkDrivers]);
      cluster.onStop(() => drivers.stop());
      await drivers.start();
      const { hostname, port } = new URL(cluster.backend.access.cluster.server);
      const local = { SPARK_LOCAL_IP: '127.0.0.1', SPARK_LOCAL_HOSTNAME: 'localhost' };
      return {
        args: ['controller', 'start', NO_PROBES, '--namespaces=default', '--enable-ui-service=false'],
        env: {
          KUBERNETES_SERVICE_HOST: hostname,
          KUBERNETES_SERVICE_PORT: port,
          ...local,
          SPARK_SUBMIT_OPTS: BRIEF_JVM,
        },
      };
    },
  },
  {
    operator: 'spark-webhook',
    variable: 'SPARK_OPERATOR_BIN',
    async command({ cluster, webhook: { port, certDir } }) {
      await installCrds(cluster.api, OTHER_SPARK_KINDS);
      const serving = [`--webhook-port=${port}`, `--webhook-cert-dir=${certDir}`, '--enable-cert-manager'];
      return { args: ['webhook', 'start', NO_PROBES, '--namespaces=default', ...serving] };
    },
    webhooks: [
      ...webhooksOf(SPARK, 'v1beta2', 'SparkApplication', ['Mutating', 'Validating']),
      {
        type: 'Mutating',
        group: '',
        resource: 'pods',
        operations: ['CREATE'],
        label: `${SPARK}/launched-by-spark-operator`,
        path: '/mutate--v1-pod',
      },
    ],
  },
];

/** At the paths that controller-runtime gives them. */
function webhooksOf(
  group: string,
  version: string,
  kind: string,
  types: ('Mutating' | 'Validating')[],
): NonNullable<Program['webhooks']> {
  const name = kind.toLowerCase();
  return types.map((type) => ({
    type,
    group,
    resource: `${name}s`,
    operations: ['CREATE', 'UPDATE'],
    path: `/${type === 'Mutating' ? 'mutate' : 'validate'}-${group.replaceAll('.', '-')}-${version}-${name}`,
  }));
}

/** Where controller-runtime looks for a certificate if the program has no setting for it. */
function withCertificate({ certDir }: Setting['webhook']): NodeJS.ProcessEnv {
  for (const name of ['tls.crt', 'tls.key'])
    cpSync(join(certDir, name), join(certDir, 'k8s-webhook-server/serving-certs', name));
  return { TMPDIR: certDir };
}
