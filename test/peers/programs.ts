/** The managers of JobSet and LeaderWorkerSet, which are configured alike. */
import type { Program } from './program.ts';

function command(apiVersion: string): Program['command'] {
  return ({ webhook, file }) => {
    const configuration = {
      apiVersion,
      kind: 'Configuration',
      webhook,
      internalCertManagement: { enable: false },
      leaderElection: { leaderElect: false },
      // "0" turns a server off.
      metrics: { bindAddress: '0' },
      health: { healthProbeBindAddress: '0' },
    };
    const path = file('config.json', JSON.stringify(configuration));
    return { args: ['--config', path, '--zap-log-level=info', '--zap-stacktrace-level=panic'] };
  };
}

const JOBSETS = { group: 'jobset.x-k8s.io', resource: 'jobsets' };
const JOBSET_PATH = 'jobset-x-k8s-io-v1alpha2-jobset';
const JOBSET_PODS = { group: '', resource: 'pods', label: 'jobset.sigs.k8s.io/jobset-name' };

export const JOBSET: Program = {
  operator: 'jobset',
  variable: 'JOBSET_BIN',
  command: command('config.jobset.x-k8s.io/v1alpha1'),
  webhooks: [
    { type: 'Mutating', ...JOBSETS, operations: ['CREATE'], path: `/mutate-${JOBSET_PATH}` },
    { type: 'Validating', ...JOBSETS, operations: ['CREATE', 'UPDATE'], path: `/validate-${JOBSET_PATH}` },
    { type: 'Mutating', ...JOBSET_PODS, operations: ['CREATE'], path: '/mutate--v1-pod' },
    { type: 'Validating', ...JOBSET_PODS, operations: ['CREATE'], path: '/validate--v1-pod' },
  ],
};

const SETS = { group: 'leaderworkerset.x-k8s.io', resource: 'leaderworkersets' };
const SET_PATH = 'leaderworkerset-x-k8s-io-v1-leaderworkerset';
const SET_PODS = { group: '', resource: 'pods', label: 'leaderworkerset.sigs.k8s.io/name' };

export const LWS: Program = {
  operator: 'lws',
  variable: 'LWS_BIN',
  command: command('config.lws.x-k8s.io/v1alpha1'),
  webhooks: [
    { type: 'Mutating', ...SETS, operations: ['CREATE', 'UPDATE'], path: `/mutate-${SET_PATH}` },
    { type: 'Validating', ...SETS, operations: ['CREATE', 'UPDATE'], path: `/validate-${SET_PATH}` },
    { type: 'Mutating', ...SET_PODS, operations: ['CREATE'], path: '/mutate--v1-pod' },
    { type: 'Validating', ...SET_PODS, operations: ['CREATE', 'UPDATE'], path: '/validate--v1-pod' },
  ],
};
