/** The cluster that a simulation starts from. It depends on the files alone: no kubeconfig and no clock is read. */
import { Core, type FitMode } from '../../admission/index.ts';
import type { Configuration } from '../../api/configuration/index.ts';
import { NODES } from '../../api/core.ts';
import { CLUSTER_QUEUES } from '../../api/kueue/index.ts';
import { lenientConfig, tuningOf } from '../cluster/policy.ts';
import { Failure } from '../failure.ts';
import { type FiledDocument, readFiles, unreadable } from '../files.ts';
import { checkConfigFile, readConfigFile } from '../settings/config-file.ts';
import type { Tuning } from '../settings/flags.ts';
import { headerIn, isHeader } from '../snapshot/header.ts';
import { type Applied, applyObjects, forSimulation } from './changes.ts';
import { type FiledObject, MAX_BYTES, objectsOf } from './objects.ts';
import { untiedNote } from './pod-notes.ts';

/** The start of a simulation whose files mention no time. */
const EPOCH = Date.UTC(2025, 0, 1);

export interface ClusterOptions {
  /** The path of a Configuration, which beats one among the files. */
  readonly config?: string | undefined;
  readonly fit?: FitMode | undefined;
}

export interface StartingCluster extends Applied {
  readonly core: Core;
  readonly tuning: Tuning;
  readonly now: number;
  /** What was assumed or left out. */
  readonly notes: string[];
}

export async function readClusterFiles(
  files: readonly string[],
  options: ClusterOptions = {},
): Promise<StartingCluster> {
  return clusterOf(await readFiles(files, MAX_BYTES), options, files.join(', '));
}

/** `source` says where the documents are from. */
export async function clusterOf(
  documents: readonly FiledDocument[],
  options: ClusterOptions,
  source: string,
): Promise<StartingCluster> {
  const headerFile = onlyOne(documents.filter(isHeader));
  const configFile = onlyOne(documents.filter(isConfiguration));
  const header = headerFile && headerIn(headerFile);
  const notes = new Set(header?.notes);
  const rest = documents.filter((each) => each !== headerFile && each !== configFile);
  const objects = forSimulation(objectsOf(rest, notes), notes);
  if (!objects.some(({ resource }) => resource === CLUSTER_QUEUES))
    throw new Failure(`there is no ClusterQueue in ${source}`, [...notes]);

  const isQuotaOnly = options.fit === undefined && !objects.some(({ resource }) => resource === NODES);
  if (isQuotaOnly) notes.add('There are no nodes, so jobs are admitted by quota alone, as with --fit off');
  const saved = header?.tuning ?? tuningOf([]);
  const tuning = { ...saved, fit: isQuotaOnly ? 'off' : (options.fit ?? saved.fit) };
  const core = new Core({ ...tuning, slotLapseMs: Infinity, config: await configOf(options.config, configFile) });
  const now = header?.takenAt ?? afterAll(objects);
  const applied = await applyObjects(core, objects, now, notes);
  core.adoptHolds(now);
  if (tuning.fit !== 'off') for (const note of untiedNote(core.snapshot())) notes.add(note);
  return { ...applied, core, tuning, now, notes: [...notes] };
}

function isConfiguration({ document: { kind, apiVersion } }: FiledDocument): boolean {
  return kind === 'Configuration' && String(apiVersion).startsWith('config.kueue.x-k8s.io/');
}

function onlyOne([first, second]: readonly FiledDocument[]): FiledDocument | undefined {
  if (second)
    throw unreadable(second.file, `it has a ${second.document.kind}, and there is one in ${first?.file} already`);
  return first;
}

async function configOf(path: string | undefined, filed: FiledDocument | undefined): Promise<Configuration> {
  if (path !== undefined) return checkConfigFile(await readConfigFile(path)).config;
  return filed ? checkConfigFile({ name: filed.file, text: JSON.stringify(filed.document) }).config : lenientConfig();
}

/** The second after the last thing that the objects tell of. A live node's heartbeat is at most minutes old. */
function afterAll(objects: readonly FiledObject[]): number {
  let last = -Infinity;
  for (const { object } of objects) {
    const conditions = [Object(object).status?.conditions].flat().map(Object);
    const times = conditions.flatMap((each) => [each.lastTransitionTime, each.lastHeartbeatTime]);
    for (const time of [object.metadata.creationTimestamp, ...times]) last = Math.max(last, Date.parse(time) || last);
  }
  return last === -Infinity ? EPOCH : Math.floor(last / 1000) * 1000 + 1000;
}
