/**
 * Runs one reading at a time, and gives the next to all who asked in the meantime. Nobody is given one that began
 * before they asked, since it could miss the very change that they are asking about.
 */
export function sharedReading<T>(read: () => Promise<T>): () => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  const begin = (): Promise<T> => {
    next = undefined;
    return read();
  };
  return () => {
    next ??= last.then(begin, begin);
    last = next;
    return next;
  };
}
