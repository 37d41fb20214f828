/** The last release, taken from this repository's history, for tests of upgrades and of what has been mended since. */
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { type Berth, type BerthOptions, startBerth } from './berth.ts';
import { ROOT } from './child.ts';
import type { Cluster } from './cluster.ts';

export const RELEASE = 'd0944a89e30239c0e0da529b860ca0568bae7bb7';

/** The release's tree, in the cluster's scratch directory. It runs on this checkout's node_modules. */
export function unpackRelease(cluster: Cluster): string {
  const directory = join(cluster.dir, 'release');
  if (existsSync(directory)) return directory;
  const archive = join(cluster.dir, 'release.tar');
  try {
    execFileSync('git', ['archive', '--output', archive, RELEASE], { cwd: ROOT, stdio: 'pipe' });
  } catch (cause) {
    throw new Error(`cannot read commit ${RELEASE}; in a shallow clone, run git fetch --unshallow`, { cause });
  }
  mkdirSync(directory);
  execFileSync('tar', ['-xf', archive, '-C', directory]);
  symlinkSync(join(ROOT, 'node_modules'), join(directory, 'node_modules'));
  return directory;
}

export function releaseCommand(cluster: Cluster): [string, string] {
  return [process.execPath, join(unpackRelease(cluster), 'src/cli/bin.ts')];
}

/** As `startBerth`, but of the release. */
export function startRelease(cluster: Cluster, options: BerthOptions = {}): Promise<Berth> {
  return startBerth(cluster, { ...options, command: releaseCommand(cluster) });
}
