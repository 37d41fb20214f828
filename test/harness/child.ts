import { type ChildProcess, spawn } from 'node:child_process';
import { appendFileSync, mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { eventually } from './eventually.ts';

export const ROOT = resolve(import.meta.dirname, '../..');

const KEPT_LINES = 20_000;

export function tool(name: string): string {
  return join(ROOT, '.tools/env/bin', name);
}

/**
 * Runs a shell command if this process dies, however it dies: the kernel then closes the pipe that
 * the shell is reading. Returns a function that calls it off.
 */
function onOwnDeath(command: string, argument: string): () => void {
  const guard = spawn('/bin/sh', ['-c', `read -r line || { ${command}; }`, 'berth-guard', argument], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  guard.unref();
  (guard.stdin as Socket).unref().on('error', () => {});
  return () => guard.stdin.end('\n');
}

export interface TempDir {
  path: string;
  remove(): Promise<void>;
}

export function tempDir(): TempDir {
  const path = mkdtempSync(join(tmpdir(), 'berth-'));
  // The pause lets the processes that write there be killed first.
  const disarm = onOwnDeath('sleep 1; rm -rf -- "$1"', path);
  return { path, remove: () => rm(path, { recursive: true, force: true, maxRetries: 3 }).then(disarm) };
}

export interface ChildOptions {
  env?: NodeJS.ProcessEnv;
  /** Appends the output to this array, and to this file. */
  lines?: string[];
  logFile?: string;
}

/** A process that cannot outlive this one. It has its own group, so Ctrl-C leaves the order of shutdown to us. */
export class Child {
  /** The latest lines of stdout and stderr. */
  readonly lines: string[];
  /** The exit code, or null if a signal ended it. */
  readonly exited: Promise<number | null>;
  readonly #process: ChildProcess;
  readonly #logFile: string | undefined;
  readonly #ended = new AbortController();

  constructor(command: string, args: string[], options: ChildOptions = {}) {
    this.#logFile = options.logFile;
    this.lines = options.lines ?? [];
    const child = spawn(command, args, {
      cwd: ROOT,
      detached: true,
      env: { ...process.env, ...options.env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.#process = child;
    if (child.pid) child.once('exit', onOwnDeath('kill -s KILL -- "-$1"', String(child.pid)));
    for (const input of [child.stdout, child.stderr]) createInterface({ input }).on('line', (line) => this.#keep(line));
    child.on('error', (error) => this.#keep(error.message));
    this.exited = new Promise((done) => {
      child.once('close', (code, signal) => {
        this.#ended.abort(new Error(`${command} ended (${signal ?? code}):\n${this.lines.slice(-30).join('\n')}`));
        done(code);
      });
    });
  }

  get pid(): number {
    return this.#process.pid ?? Number.NaN;
  }

  get running(): boolean {
    return !this.#ended.signal.aborted;
  }

  signal(signal: NodeJS.Signals): void {
    this.#process.kill(signal);
  }

  /** Waits for `check`, but fails at once, with the last output, if the process ends. */
  async waitFor<T>(what: string, check: () => T | Promise<T>): Promise<Exclude<T, false | null>> {
    return eventually(check, { what, timeout: 90_000, signal: this.#ended.signal });
  }

  /** Sends `signal`, and SIGKILL if the process is still there after 20 s. */
  async stop(signal: NodeJS.Signals): Promise<number | null> {
    this.signal(signal);
    const timer = setTimeout(() => this.signal('SIGKILL'), 20_000);
    return this.exited.finally(() => clearTimeout(timer));
  }

  #keep(line: string): void {
    if (this.#logFile) appendFileSync(this.#logFile, `${line}\n`);
    if (this.lines.push(line) > 2 * KEPT_LINES) this.lines.splice(0, KEPT_LINES);
  }
}
