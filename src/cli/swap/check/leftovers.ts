/** What a controller registers with the API server, and what goes on calling it once it has stopped. */
import { PODS } from '../../../api/core.ts';
import { KUEUE_GROUP, STEERING_GATE } from '../../../api/keys.ts';
import { keyOf, type Resource } from '../../../api/meta.ts';
import { REGISTRATION_NAMES, REGISTRATIONS } from '../../../webhooks/registration.ts';
import { NAME_LABEL } from '../../cluster/installation.ts';
import { type Target, targetsOf, titleOf } from '../kubectl.ts';
import { UNBOUND } from '../lifting.ts';
import { type CheckContext, type Finding, finding, onceStopped } from './finding.ts';

const API_SERVICES: Resource = {
  group: 'apiregistration.k8s.io',
  version: 'v1',
  kind: 'APIService',
  plural: 'apiservices',
  namespaced: false,
};

export async function leftoverFindings(context: CheckContext): Promise<Finding[]> {
  const { reader, shell, kueue, berth } = context;
  const all = async (resource: Resource): Promise<Target[]> =>
    targetsOf(resource, await reader.list(resource, { metadataOnly: true }));
  const [services, mutating, validating, gated] = await Promise.all([
    all(API_SERVICES),
    all(REGISTRATIONS.mutating),
    all(REGISTRATIONS.validating),
    berth.state === 'stopped' ? steeredPods(context) : [],
  ]);
  const registrations = [...mutating, ...validating];
  const kueues = registrations.filter(isKueues);
  const berths = registrations.filter(({ object }) => REGISTRATION_NAMES.includes(object.metadata.name));
  const visibility = services.filter(({ object }) => object.metadata.name.endsWith(`.visibility.${KUEUE_GROUP}`));
  return [
    ...finding('kueue-webhooks', onceStopped(kueue), kueues.map(titleOf), {
      message: "Kueue's webhooks fail closed; without Kueue, no job or pod can be created",
      remedy: 'Once Berth is installed and ready, so that its webhooks hold new jobs, save and delete them.',
      ...shell.shelve(kueues, 'kueue-webhooks.yaml'),
    }),
    ...finding('visibility-api', onceStopped(kueue), visibility.map(titleOf), {
      message: 'Berth does not serve the visibility API; without Kueue, it breaks discovery and deleting namespaces',
      remedy: 'Save and delete its registration. `berth queues` shows who waits.',
      ...shell.shelve(visibility, 'kueue-visibility.yaml'),
    }),
    ...unreadyBerth(context),
    ...stoppingKueue(context),
    ...finding('berth-leftovers', 'blocker', berth.state === 'stopped' ? [...berths.map(titleOf), ...gated] : [], {
      message: 'Berth does not run, but its webhooks still refuse queued jobs, or its gate still holds pods',
      remedy: 'Start Berth, or release them. Berth registers its webhooks again whenever it starts.',
      commands: [shell.berth('release')],
    }),
  ];
}

/** Kueue's chart can give them another prefix, but then they have its label. */
function isKueues({ object: { metadata } }: Target): boolean {
  const isNamed = /(^|-)kueue-(mutating|validating)-webhook-configuration$/.test(metadata.name);
  return isNamed || metadata.labels?.[NAME_LABEL] === 'kueue';
}

async function steeredPods({ reader }: CheckContext): Promise<string[]> {
  const titles = await reader.gather(
    PODS,
    (object) =>
      object.spec.schedulingGates?.some(({ name }) => name === STEERING_GATE)
        ? [titleOf({ resource: PODS, object })]
        : [],
    UNBOUND,
  );
  return titles ?? [];
}

function unreadyBerth({ berth: { installation }, shell }: CheckContext): Finding[] {
  if (!installation?.replicas || installation.isReady) return [];
  return finding('berth-not-ready', 'blocker', [`Deployment ${keyOf(installation)}`], {
    message: 'Berth is installed, but no replica is ready to take over',
    remedy: 'Wait for it to start, or see why it does not.',
    commands: [shell.kubectl('-n', installation.namespace, 'logs', `deployment/${installation.name}`)],
  });
}

function stoppingKueue({ kueue: { signs, installation }, berth, shell }: CheckContext): Finding[] {
  const scale = (replicas: number): string[] =>
    installation?.replicas
      ? [
          shell.kubectl(
            '-n',
            installation.namespace,
            'scale',
            'deployment',
            installation.name,
            `--replicas=${replicas}`,
          ),
        ]
      : [];
  return finding('kueue-running', 'step', signs, {
    message: berth.lease
      ? 'Berth leads, but Kueue runs and would take over from it'
      : 'Kueue runs, and Berth does not lead until it stops',
    remedy: 'Stop it. Do not uninstall it: that deletes its CRDs, and with them every queue.',
    commands: scale(0),
    undo: scale(installation?.replicas ?? 1),
  });
}
