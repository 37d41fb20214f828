import { FRAMEWORKS } from '../../api/configuration/schema.ts';
import type { Session } from '../cluster/session.ts';
import { EXIT, type ExitCode } from '../failure.ts';
import { readConfigFile } from '../settings/config-file.ts';
import { autoscalerFindings, readAutoscalers } from '../swap/check/autoscalers.ts';
import { definitionFindings } from '../swap/check/crds.ts';
import { type CheckContext, SEVERITIES } from '../swap/check/finding.ts';
import { flavorFindings, flavorRows } from '../swap/check/flavors.ts';
import { leftoverFindings } from '../swap/check/leftovers.ts';
import { jobFindings } from '../swap/check/live-jobs.ts';
import { multiKueueFindings } from '../swap/check/multikueue.ts';
import { queueFindings, readSetup } from '../swap/check/queues.ts';
import { judgeSettings } from '../swap/check/settings.ts';
import { Shell } from '../swap/kubectl.ts';
import { presences } from '../swap/presence.ts';
import { Reader } from '../swap/reader.ts';
import { type CheckReport, checkLines } from '../views/check.ts';

const EXITS: Record<CheckReport['verdict'], ExitCode> = { clear: EXIT.ok, blocked: EXIT.no, incomplete: EXIT.error };

export async function run(session: Session): Promise<ExitCode> {
  const { config: path } = session.flags;
  const given = path === undefined ? undefined : await readConfigFile(path);
  const reader = new Reader(session);
  const [controllers, setup] = await Promise.all([presences(reader), readSetup(reader)]);
  const context: CheckContext = { ...controllers, reader, shell: new Shell(session.flags) };
  const settings = await judgeSettings(context, given);
  const [autoscalers, ...found] = await Promise.all([
    readAutoscalers(context, setup),
    leftoverFindings(context),
    definitionFindings(context),
    multiKueueFindings(context, setup),
    jobFindings(context, settings.config?.integrations.frameworks ?? FRAMEWORKS),
  ]);
  const flavors = flavorRows(setup, autoscalers);
  const findings = [
    ...settings.findings,
    ...found.flat(),
    ...queueFindings(setup),
    ...flavorFindings(context, setup, flavors),
    ...autoscalerFindings(context, setup, autoscalers),
  ];
  findings.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));

  const isBlocked = findings.some(({ severity }) => severity === 'blocker');
  const report: CheckReport = {
    verdict: isBlocked ? 'blocked' : reader.hasSeenAll ? 'clear' : 'incomplete',
    controllers: { kueue: context.kueue.state, berth: context.berth.state },
    configuration: settings.source ?? null,
    findings,
    flavors,
    autoscalerStatus: autoscalers.status ?? null,
    failures: [...reader.errors].map(([object, message]) => ({ object, message })),
  };
  await session.answer(report, () => checkLines(report));
  return EXITS[report.verdict];
}
