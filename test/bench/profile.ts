/** What a stretch of a run cost: CPU from /proc, requests from the API server's /metrics. */
import { readFileSync } from 'node:fs';
import type { Api } from '../harness/index.ts';

/** USER_HZ, which Linux fixes for /proc. */
const TICKS_PER_SECOND = 100;
const WRITES = new Set(['POST', 'PUT', 'PATCH', 'APPLY', 'DELETE']);

type Counts = Record<string, number>;

export interface Profile {
  /** The Workloads or Jobs that the stretch served. */
  units: number;
  seconds: number;
  cpuSeconds: Counts;
  /** Writes and webhook calls of every client, the driver included. */
  requests: Counts;
}

export function cpuSeconds(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

export function peakMiB(pid: number): number {
  return Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

function requestName(metric: string, labels: Record<string, string>): string | undefined {
  const { verb = '', code = '', resource, subresource, name, operation, type } = labels;
  if (metric !== 'request') return `webhook ${type} ${operation} ${name}`;
  if (!WRITES.has(verb)) return undefined;
  return `write ${verb} ${resource}${subresource ? `/${subresource}` : ''}${code.startsWith('2') ? '' : ` (${code})`}`;
}

async function countRequests(api: Api): Promise<Counts> {
  const text: string = await api.request('GET', '/metrics');
  const counts: Counts = {};
  const samples = text.matchAll(/^apiserver_(request|admission_webhook_request)_total\{(.*)\} (\S+)$/gm);
  for (const [, metric = '', labels = '', value] of samples) {
    const pairs = labels.matchAll(/(\w+)="([^"]*)"/g).map((match) => match.slice(1));
    const name = requestName(metric, Object.fromEntries(pairs));
    if (name) counts[name] = (counts[name] ?? 0) + Number(value);
  }
  return counts;
}

function growth(before: Counts, after: Counts): Counts {
  return Object.fromEntries(Object.entries(after).map(([name, value]) => [name, value - (before[name] ?? 0)]));
}

/** Starts measuring and returns what stops it. Both scrapes lie outside the CPU window. */
export async function startProfile(api: Api, pids: () => Counts): Promise<(units: number) => Promise<Profile>> {
  const readCpu = (): Counts => Object.fromEntries(Object.entries(pids()).map(([name, id]) => [name, cpuSeconds(id)]));
  const requests = await countRequests(api);
  const cpu = readCpu();
  const start = performance.now();
  return async (units) => {
    const used = { units, seconds: (performance.now() - start) / 1000, cpuSeconds: growth(cpu, readCpu()) };
    const made = Object.entries(growth(requests, await countRequests(api))).filter(([, count]) => count > 0);
    return { ...used, requests: Object.fromEntries(made) };
  };
}
