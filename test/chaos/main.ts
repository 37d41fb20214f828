/** `make test-chaos`: Jobs under faults, judged by an independent observer. Reads SEED and FAULTS. */
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startCluster } from '../harness/index.ts';
import { runChaos } from './run.ts';
import { wholeNumber } from './settings.ts';

const seed = wholeNumber('SEED', 1);
const count = wholeNumber('FAULTS', 500);
const began = Date.now();
console.log(`Seed ${seed}, ${count} faults.`);

const cluster = await startCluster({ backend: 'local' });
const { hits, tally, violations, history, output } = await runChaos(cluster, seed, count).finally(() => cluster.stop());

console.table(hits);
console.table(tally);
for (const { rule, revision, detail } of violations) console.log(`${rule} at revision ${revision}: ${detail}`);
const total = Object.values(hits).reduce((sum, hit) => sum + hit);
const seconds = Math.round((Date.now() - began) / 1000);
console.log(`${total} faults in ${seconds} s, ${history.length} states judged, ${violations.length} violations.`);
if (violations.length > 0) {
  const dir = mkdtempSync(join(tmpdir(), 'berth-chaos-'));
  writeFileSync(join(dir, 'history.jsonl'), history.map((change) => JSON.stringify(change)).join('\n'));
  writeFileSync(join(dir, 'berth.log'), output.join('\n'));
  console.log(`The history and the replicas' logs are in ${dir}.`);
  process.exitCode = 1;
}
