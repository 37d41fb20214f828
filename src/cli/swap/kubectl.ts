/** Commands for the user to run, in a POSIX shell and on the cluster that was asked. */
import { type KubeObject, keyOf, type Resource } from '../../api/meta.ts';
import type { ClientFlags } from '../settings/client-flags.ts';

export interface Target {
  readonly resource: Resource;
  readonly object: KubeObject;
}

/** What to run, and what takes it back. */
export interface Commands {
  readonly commands: readonly string[];
  readonly undo: readonly string[];
}

export class Shell {
  readonly #connection: string[];

  constructor({ kubeconfig, context }: ClientFlags) {
    this.#connection = [
      ...(kubeconfig === undefined ? [] : [`--kubeconfig=${kubeconfig}`]),
      ...(context === undefined ? [] : [`--context=${context}`]),
    ];
  }

  kubectl(...args: string[]): string {
    return ['kubectl', ...this.#connection, ...args].map(quoted).join(' ');
  }

  berth(...args: string[]): string {
    return ['berth', ...args, ...this.#connection].map(quoted).join(' ');
  }

  /** A merge patch, or a JSON patch if it is a list. */
  patch({ resource, object: { metadata } }: Target, patch: object, ...flags: string[]): string {
    const scope = metadata.namespace ? ['-n', metadata.namespace] : [];
    const type = `--type=${Array.isArray(patch) ? 'json' : 'merge'}`;
    return this.kubectl(
      ...scope,
      'patch',
      typeOf(resource),
      metadata.name,
      ...flags,
      type,
      '-p',
      JSON.stringify(patch),
    );
  }

  /** Deletes cluster-scoped objects once they are saved. Run twice, it fails without emptying the file. */
  shelve(targets: readonly Target[], file: string): Commands {
    const names = targets.map(({ resource, object }) => `${typeOf(resource)}/${object.metadata.name}`);
    const save = `${this.kubectl('get', ...names, '-o', 'yaml')} > ${file}.new && mv ${file}.new ${file}`;
    return {
      commands: [`${save} && ${this.kubectl('delete', '--wait=false', '-f', file)}`],
      undo: [this.kubectl('create', '-f', file)],
    };
  }
}

/** `Kind namespace/name`. */
export function titleOf({ resource, object }: Target): string {
  return `${resource.kind} ${keyOf(object.metadata)}`;
}

export function targetsOf(resource: Resource, objects: Iterable<KubeObject> = []): Target[] {
  return [...objects].map((object) => ({ resource, object }));
}

/** Only the groups of CRDs can have a namesake. */
export function typeOf({ plural, group }: Resource): string {
  return group.includes('.') && !/^(api|admission)\w+\.k8s\.io$/.test(group) ? `${plural}.${group}` : plural;
}

function quoted(word: string): string {
  return /^[-\w./=,:]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
