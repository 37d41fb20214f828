import type { View } from '../filters/filter.ts';
import type { Probe } from '../filters/probe.ts';
import type { PodSetRequest } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import type { Refusal } from '../model/verdict.ts';
import { Draft } from './draft.ts';
import { hasTopology } from './gang.ts';
import { isHopeless, largestFirst } from './open-set.ts';
import { explainAlike } from './packing.ts';
import { Question } from './question.ts';
import { explainDomains } from './topology/search.ts';

/** Says where a gang that could not be placed gets stuck. Undefined if room has come free since the search. */
export function explainGang(view: View, gang: readonly PodSetRequest[], gaveUp: boolean): Refusal | undefined {
  const question = new Question(view, gang);
  const { alike } = question;
  if (!alike) return question.ask('explain', (probes) => explain(view, probes, gaveUp)).value;
  const refusal = explainAlike(alike);
  return refusal.placed < refusal.count ? refusal : undefined;
}

function* explain(view: View, probes: readonly Probe[], gaveUp: boolean): Task<Refusal | undefined> {
  const [first] = probes;
  // No rule is asked about a node that lacks the resources, so on full nodes none has to be prepared.
  if (first?.filters.asksResourcesFirst && first.request.count > 0 && first.scan().total(1) === 0)
    return { ...explainAlike(first), gaveUp };
  const draft = yield* Draft.of(view, probes);
  const sets = yield* draft.addBounded(probes, isHopeless);
  // A pod set that fails even with the nodes to itself is the cause, whatever the others do.
  const hopeless = sets.find(isHopeless);
  const stuck = yield* draft.fill(hopeless ? [hopeless] : largestFirst(sets));
  if (!stuck) {
    if (!hasTopology(probes)) return undefined;
    yield* draft.drop();
    return yield* explainDomains(view, probes, gaveUp);
  }
  const { name, count } = stuck.probe.request;
  const tallies = yield* stuck.probe.tally();
  const nodes = tallies.reduce((sum, tally) => sum + tally.nodes, 0);
  return { podSet: name, placed: stuck.placed, count, nodes, tallies, gaveUp };
}
