import type { KubeObject, Resource } from '../../api/meta.ts';
import { type KubeClient, METADATA_ONLY, type Selection } from '../client.ts';
import { ApiError } from '../errors.ts';
import { TimeSlice } from '../pacing.ts';
import { collectionPath, withQuery } from '../paths.ts';

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

interface WatchFailure {
  type: 'ERROR';
  object: { code?: number; reason?: string; message?: string };
}

export interface WatchOptions extends Selection {
  resourceVersion: string;
  /** When the server is asked to end the watch. One that outlives this by a quarter, and by 4 s, has stalled and is cut. */
  timeoutSeconds: number;
  signal: AbortSignal;
}

const NEWLINE = 0x0a;
const MIN_SLACK_MS = 4000;

/** Runs one watch to its end. An error that the server reports inside the stream is thrown like any other. */
export function watch<T extends KubeObject>(
  client: KubeClient,
  resource: Resource<T>,
  { namespace, labelSelector, fieldSelector, metadataOnly, resourceVersion, timeoutSeconds, signal }: WatchOptions,
  onEvent: (event: WatchEvent<T>) => void,
): Promise<void> {
  const query = {
    watch: true,
    allowWatchBookmarks: true,
    labelSelector,
    fieldSelector,
    resourceVersion,
    timeoutSeconds,
  };
  const slice = new TimeSlice();
  const partial: Buffer[] = [];
  const onData = async (chunk: Buffer): Promise<void> => {
    for (const line of completeLines(partial, chunk)) {
      if (signal.aborted) return;
      onEvent(decode(line));
      if (slice.spent) await slice.next();
    }
  };
  const path = withQuery(collectionPath(resource, namespace), query);
  return client.stream({
    path,
    accept: metadataOnly ? METADATA_ONLY : undefined,
    timeoutMs: timeoutSeconds * 1000 + Math.max(timeoutSeconds * 250, MIN_SLACK_MS),
    signal,
    onData,
  });
}

/** Splits on bytes, since a chunk may end inside a character. What follows the last newline waits in `partial`. */
function* completeLines(partial: Buffer[], chunk: Buffer): Generator<string> {
  let start = 0;
  for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
    const tail = chunk.subarray(start, end);
    const line = partial.length > 0 ? Buffer.concat([...partial.splice(0), tail]) : tail;
    start = end + 1;
    if (line.length > 0) yield line.toString();
  }
  if (start < chunk.length) partial.push(chunk.subarray(start));
}

function decode<T>(line: string): WatchEvent<T> {
  const event: WatchEvent<T> | WatchFailure = JSON.parse(line);
  if (event.type !== 'ERROR') return event;
  const { code = 500, reason = '', message = 'the watch failed' } = event.object;
  throw new ApiError(code, reason, message);
}
