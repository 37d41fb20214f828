import { FRAMEWORKS } from '../../api/configuration/schema.ts';
import type { Session } from '../cluster/session.ts';
import { EXIT, type ExitCode } from '../failure.ts';
import { readConfigFile } from '../settings/config-file.ts';
import { type Checkup, checkLines } from '../swap/check-view.ts';
import { definitionFindings } from '../swap/definitions.ts';
import { type Scene, SEVERITIES } from '../swap/finding.ts';
import { flavorFindings, flavorRows } from '../swap/flavors.ts';
import { Shell } from '../swap/kubectl.ts';
import { leftoverFindings } from '../swap/leftovers.ts';
import { jobFindings } from '../swap/live-jobs.ts';
import { multiKueueFindings } from '../swap/multikueue.ts';
import { presences } from '../swap/presence.ts';
import { Reader } from '../swap/reader.ts';
import { judgeSettings } from '../swap/settings.ts';
import { queueFindings, readSetup } from '../swap/setup.ts';

const EXITS: Record<Checkup['verdict'], ExitCode> = { clear: EXIT.ok, blocked: EXIT.no, incomplete: EXIT.error };

export async function run(session: Session): Promise<ExitCode> {
  const { config: path } = session.flags;
  const given = path === undefined ? undefined : await readConfigFile(path);
  const reader = new Reader(session);
  const [controllers, setup] = await Promise.all([presences(reader), readSetup(reader)]);
  const scene: Scene = { ...controllers, reader, shell: new Shell(session.flags) };
  const settings = await judgeSettings(scene, given);
  const [flavors, ...found] = await Promise.all([
    flavorRows(scene, setup),
    leftoverFindings(scene),
    definitionFindings(scene),
    multiKueueFindings(scene, setup),
    jobFindings(scene, settings.config?.integrations.frameworks ?? FRAMEWORKS),
  ]);
  const findings = [
    ...settings.findings,
    ...found.flat(),
    ...queueFindings(setup),
    ...flavorFindings(scene, setup, flavors),
  ];
  findings.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));

  const isBlocked = findings.some(({ severity }) => severity === 'blocker');
  const checkup: Checkup = {
    verdict: isBlocked ? 'blocked' : reader.hasSeenAll ? 'clear' : 'incomplete',
    controllers: { kueue: scene.kueue.state, berth: scene.berth.state },
    configuration: settings.source ?? null,
    findings,
    flavors,
    failures: [...reader.errors].map(([object, message]) => ({ object, message })),
  };
  await session.answer(checkup, () => checkLines(checkup));
  return EXITS[checkup.verdict];
}
