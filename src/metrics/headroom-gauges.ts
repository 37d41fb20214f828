/** What the autoscalers can still add. Without an autoscaler there are no series. */
import { amountOrZero } from '../api/quantity.ts';
import type { FlavorHeadroom, FlavorSource, ResourceHeadroom, SourceView } from '../reports/view/headroom.ts';
import type { Measure, Sample } from './gauges.ts';
import { inUnits } from './quota-gauges.ts';

export const SOURCE_LABELS = ['autoscaler', 'source'];

export const headroomGauges: Record<string, Measure> = {
  berth_headroom: ofResources('What a node group or NodePool can still be asked for.', 'spare'),
  berth_headroom_booked: ofResources('What gangs that have started count on of that.', 'booked'),
  berth_headroom_coming: ofResources('What it has been asked for, and has not arrived.', 'coming'),
  berth_headroom_halted: perSource('1 while its autoscaler adds no nodes to it.', ['reason'], ({ halt }) => [
    [['stock-out'], Number(halt?.isStockOut === true)],
    [['unhealthy'], Number(halt?.isStockOut === false)],
  ]),
  berth_headroom_avoided: perSupplier('1 while it is avoided for the flavor after a stock-out.', [], ({ avoided }) => [
    [[], Number(avoided?.isPassing === true)],
  ]),
  berth_flavor_source_info: perSupplier('Always 1: it adds nodes to the flavor.', ['known_by'], ({ knownBy }) => [
    [[knownBy], 1],
  ]),
  berth_flavor_headroom: {
    help: 'What can still be added to the flavor for jobs that have yet to start.',
    labels: ['flavor', 'resource'],
    samples: ({ headroom }) =>
      [...headroom].flatMap(([flavor, each]) => unbooked(each).map(([name, value]): Sample => [[flavor, name], value])),
  },
  berth_autoscaler_status_age_seconds: {
    help: 'How long ago Cluster Autoscaler wrote its status.',
    // A gauge without labels would always have a series.
    labels: ['autoscaler'],
    samples: ({ autoscalerStatus: { ageSeconds } = {} }) =>
      ageSeconds === undefined ? [] : [[['cluster-autoscaler'], ageSeconds]],
  },
};

function ofResources(help: string, field: Exclude<keyof ResourceHeadroom, 'resource'>): Measure {
  return perSource(help, ['resource'], ({ resources }) =>
    resources.map((row) => [[row.resource], valueIn(row.resource, row[field])]),
  );
}

function perSource(help: string, labels: string[], sampler: (source: SourceView) => Sample[]): Measure {
  return {
    help,
    labels: [...SOURCE_LABELS, ...labels],
    samples: ({ sources }) => sources.flatMap((source) => under([source.autoscaler, source.name], sampler(source))),
  };
}

function perSupplier(help: string, labels: string[], sampler: (source: FlavorSource) => Sample[]): Measure {
  return {
    help,
    labels: [...SOURCE_LABELS, 'flavor', ...labels],
    samples: ({ headroom }) =>
      [...headroom].flatMap(([flavor, { sources }]) =>
        sources.flatMap((source) => under([source.autoscaler, source.name, flavor], sampler(source))),
      ),
  };
}

function under(identity: string[], samples: Sample[]): Sample[] {
  return samples.map(([values, value]) => [[...identity, ...values], value]);
}

/** Of each resource that is limited in all the sources that can be counted on. */
function unbooked({ sources }: FlavorHeadroom): [resource: string, value: number][] {
  const tied = sources.filter(({ knownBy }) => knownBy !== 'nothing');
  const open = tied.filter(({ canGrow, avoided }) => canGrow && !avoided?.isPassing);
  const names = new Set(tied.flatMap(({ resources }) => resources.map(({ resource }) => resource)));
  return [...names].flatMap((name): [string, number][] => {
    const rows = open.flatMap(({ resources }) => resources.filter(({ resource }) => resource === name));
    const total = rows.reduce((sum, { spare, booked }) => sum + valueIn(name, spare) - valueIn(name, booked), 0);
    return rows.length === open.length ? [[name, Math.max(0, total)]] : [];
  });
}

function valueIn(resource: string, quantity: string): number {
  return inUnits(resource, amountOrZero(resource, quantity));
}
