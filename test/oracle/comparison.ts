import { isDeepStrictEqual } from 'node:util';
import { FitChecker, PredicateError } from '../../src/fit/index.ts';
import type { Json } from '../harness/api.ts';
import { type Diagnosis, diagnose, PREDICATES } from './diagnosis.ts';
import type { Case, Observation } from './oracle.ts';

export interface Disagreement {
  seed: number;
  probe: string;
  problem: string;
  scheduler: string;
  /** Berth's answer for each node. */
  berth: Record<string, string>;
}

/** Berth's objection for each node, or undefined where it accepts the pod. */
type Answers = Map<string, PredicateError | undefined>;

const NOT_STORAGE = ['Node', 'Pod', 'Namespace', 'LimitRange', 'RuntimeClass'];

/** Asks Berth what kube-scheduler was asked: about each pod on each node, and about each pod's template. */
export function compare({ seed, objects, cases }: Observation): Disagreement[] {
  const all = (kind: string): Json[] => objects.filter((object) => object.kind === kind);
  const fit = new FitChecker({
    nodes: all('Node'),
    pods: [...all('Pod'), ...cases.map(({ pod }) => pod)],
    namespaces: all('Namespace'),
    storage: objects.filter(({ kind }) => !NOT_STORAGE.includes(kind)),
  });
  return cases.flatMap((probe) => {
    const { name, namespace } = probe.pod.metadata;
    const answers: Answers = new Map();
    for (const { metadata } of all('Node')) {
      const error = fit.checkPodOnNode(`${namespace}/${name}`, metadata.name);
      if (error && !(error instanceof PredicateError)) throw error;
      answers.set(metadata.name, error);
    }
    const verdict = fit.checkGang([{ name, count: 1, namespace, template: probe.template }], {
      limits: all('LimitRange').flatMap(({ metadata, spec }) => (metadata.namespace === namespace ? spec.limits : [])),
      runtimeClass: all('RuntimeClass').find(({ metadata }) => metadata.name === probe.template.spec.runtimeClassName),
    });
    const problem =
      podProblem(probe, answers) ?? templateProblem(probe, answers, verdict, all('PersistentVolumeClaim'));
    if (!problem) return [];
    const berth = Object.fromEntries(
      answers.entries().map(([node, error]) => [node, error ? `${error.predicate} ${error.causes}` : 'fits']),
    );
    return [{ seed, probe: name, problem, scheduler: probe.message, berth }];
  });
}

function podProblem({ pod, feasible, message }: Case, answers: Answers): string | undefined {
  const accepted = [...answers.keys()].filter((node) => !answers.get(node)).sort();
  if (!isDeepStrictEqual(accepted, feasible)) return `kube-scheduler accepts [${feasible}], Berth [${accepted}]`;
  const diagnosis = diagnose(message);
  const untried = [...answers.keys()].filter((node) => diagnosis.rejectedBy || !isTried(pod, node));
  if (!diagnosis.rejectedBy && untried.length !== diagnosis.untried) return `${untried.length} nodes should be untried`;
  // A node that was never tried may fail an earlier filter too, which Berth then names.
  const last = diagnosis.rejectedBy ?? 'NodeAffinity';
  const late = untried.find(
    (node) => PREDICATES.indexOf(answers.get(node)?.predicate ?? '') > PREDICATES.indexOf(last),
  );
  if (late) return `${late} should fail ${last} or an earlier filter`;
  const errors = [...answers].flatMap(([node, error]) => (error && !untried.includes(node) ? [error] : []));
  return countProblem(diagnosis, errors);
}

/** If each term of its node affinity names nodes, kube-scheduler tries only those. */
function isTried(pod: Json, node: string): boolean {
  const terms = pod.spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms;
  const admits = ({ matchFields = [] }: Json): boolean =>
    matchFields.every(({ operator, values }: Json) => operator !== 'In' || values.includes(node));
  return terms?.some(admits) ?? true;
}

function countProblem({ reasons }: Diagnosis, errors: PredicateError[]): string | undefined {
  for (const predicate of PREDICATES) {
    const counts = [...(reasons.get(predicate)?.values() ?? [])];
    const most = counts.reduce((sum, count) => sum + count, 0);
    // These two give several reasons for one node. All others are exact, and so is the total.
    const least = ['NodeResourcesFit', 'VolumeBinding'].includes(predicate) ? Math.max(0, ...counts) : most;
    const nodes = errors.filter((error) => error.predicate === predicate).length;
    if (nodes < least || nodes > most) return `Berth charges ${nodes} nodes to ${predicate}`;
  }
  const theirs = [...(reasons.get('NodeResourcesFit') ?? [])].flatMap(([reason, nodes]) => Array(nodes).fill(reason));
  const ours = errors.flatMap(({ predicate, causes }) => (predicate === 'NodeResourcesFit' ? causes : []));
  const normal = (causes: string[]): string => `${causes.map((cause) => cause.toLowerCase()).sort()}`;
  return normal(theirs) === normal(ours) ? undefined : 'the shortages differ';
}

function templateProblem(probe: Case, answers: Answers, verdict: Json, claims: Json[]): string | undefined {
  const { pod, feasible, message } = probe;
  const problem = `the template is judged ${JSON.stringify(verdict)}`;
  const isPlacedWell = feasible.includes(verdict.placement?.[0][0]);
  // A template's pods come later, so Berth judges them as if a provisioner had served an Immediate claim by then.
  const isEarly = message.includes('unbound immediate');
  if (verdict.kind === 'Fits') return isPlacedWell ? undefined : problem;
  if (verdict.kind === 'Unknown') return awaitsVolume(pod, claims) && (isPlacedWell || isEarly) ? undefined : problem;
  if (feasible.length > 0) return problem;
  // The tallies of Never describe emptied nodes, which kube-scheduler has not seen.
  if (verdict.kind === 'Never' || isEarly) return undefined;
  const ofTemplate = verdict.refusal.tallies.flatMap(({ predicate, nodes }: Json) => Array(nodes).fill(predicate));
  const ofPod = [...answers.values()].map((error) => error?.predicate);
  return isDeepStrictEqual(ofTemplate.sort(), ofPod.sort()) ? undefined : problem;
}

/** Only a claim that is missing or has no volume yet excuses Berth from a verdict. */
function awaitsVolume({ metadata, spec }: Json, claims: Json[]): boolean {
  const bound = claims
    .filter((claim) => claim.metadata.namespace === metadata.namespace && claim.spec.volumeName)
    .map((claim) => claim.metadata.name);
  return (spec.volumes ?? []).some(({ persistentVolumeClaim: use }: Json) => use && !bound.includes(use.claimName));
}
