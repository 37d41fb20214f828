import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { ROOT } from './child.ts';

export interface CliResult {
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface CliOptions {
  input?: string;
  env?: NodeJS.ProcessEnv;
  /** Called with all of stdout and stderr so far, whenever either grows. */
  onOutput?(output: string): void;
}

/** The command under test, and the arguments that come before any of its own. */
export function berthCommand(): [string, ...string[]] {
  const [command = process.execPath, ...prefix] = process.env.BERTH_BIN
    ? process.env.BERTH_BIN.trim().split(/\s+/)
    : [process.execPath, join(ROOT, 'src/cli/bin.ts')];
  return [command, ...prefix];
}

/** Runs `berth` to its end, with this file as KUBECONFIG. */
export function cli(kubeconfig: string, args: string[], { input, env, onOutput }: CliOptions = {}): Promise<CliResult> {
  const [command, ...prefix] = berthCommand();
  const options = { cwd: ROOT, env: { ...process.env, KUBECONFIG: kubeconfig, ...env }, timeout: 100_000 };
  return new Promise((resolve) => {
    const child = execFile(command, [...prefix, ...args], options, (_error, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream?.on('data', (chunk) => {
        output += chunk;
        onOutput?.(output);
      });
    }
    child.stdin?.on('error', () => {}).end(input);
  });
}
