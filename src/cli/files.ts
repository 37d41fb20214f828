/** The files that a user names on the command line. `-` is standard input. */
import { createReadStream } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import PQueue from 'p-queue';
import { readDocuments, textOf } from '../api/documents.ts';
import { isJsonObject } from '../api/meta.ts';
import { messageOf } from '../kube/errors.ts';
import { Failure } from './failure.ts';

/** It has an `apiVersion` and a `kind`. */
export type Document = Record<string, unknown>;

export interface FiledDocument {
  readonly file: string;
  readonly document: Document;
}

export function unreadable(file: string, ...details: string[]): Failure {
  return new Failure(`cannot read ${file === '-' ? 'standard input' : file}:`, details);
}

export async function readText(file: string, maxBytes: number): Promise<string> {
  const stream = file === '-' ? process.stdin : createReadStream(file);
  return textOf(
    await buffer(limited(stream, maxBytes)).catch((error) => Promise.reject(unreadable(file, messageOf(error)))),
  );
}

/** The objects in files and directories of manifests, in their order. The limit is that of each file. */
export async function readFiles(files: readonly string[], maxBytes: number): Promise<FiledDocument[]> {
  const paths = (await Promise.all(files.map(filesOf))).flat();
  return (await new PQueue({ concurrency: 8 }).addAll(paths.map((path) => () => documentsIn(path, maxBytes)))).flat();
}

/** As in kubectl, a directory stands for the manifests that are directly in it. */
async function filesOf(path: string): Promise<string[]> {
  const names = path === '-' ? undefined : await readdir(path).catch(() => undefined);
  const manifests = names?.filter((name) => /\.(ya?ml|json)$/.test(name)).sort();
  return manifests?.map((name) => join(path, name)) ?? [path];
}

async function documentsIn(file: string, maxBytes: number): Promise<FiledDocument[]> {
  const read = readDocuments(await readText(file, maxBytes));
  if ('error' in read) throw unreadable(file, read.error);
  const documents = read.documents.flatMap(itemsOf);
  const odd = documents.findIndex(
    (it) => !isJsonObject(it) || typeof it.kind !== 'string' || typeof it.apiVersion !== 'string',
  );
  if (odd >= 0) throw unreadable(file, `object ${odd + 1} has no apiVersion or no kind`);
  return documents.map((document) => ({ file, document: document as Document }));
}

/** A list stands for its items. Those of a JobList, as the API server gives one, do not say that they are Jobs. */
function itemsOf(document: unknown): unknown[] {
  if (!isJsonObject(document) || !Array.isArray(document.items)) return [document];
  const { apiVersion, kind, items } = document;
  const implied = { apiVersion, kind: (typeof kind === 'string' && kind.replace(/List$/, '')) || undefined };
  return items.flatMap((it) => itemsOf(isJsonObject(it) && !it.kind && !it.apiVersion ? { ...it, ...implied } : it));
}

async function* limited(chunks: AsyncIterable<Buffer>, maxBytes: number): AsyncIterable<Buffer> {
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new Error(`it is larger than the limit of ${maxBytes / 2 ** 20} MiB`);
    yield chunk;
  }
}
