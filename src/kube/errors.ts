/** The API server answered, and the answer was a failure. */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  readonly status: number;
  /** The `reason` of the Status object, such as `AlreadyExists`; empty if a proxy answered instead. */
  readonly reason: string;
  readonly retryAfterMs: number | undefined;

  constructor(status: number, reason: string, message: string, retryAfterMs?: number) {
    super(message);
    this.status = status;
    this.reason = reason;
    this.retryAfterMs = retryAfterMs;
  }
}

/** No complete answer came. `sent` is false only when no byte of the request left this process. */
export class TransportError extends Error {
  override readonly name = 'TransportError';
  readonly sent: boolean;

  constructor(what: string, sent: boolean, cause: unknown) {
    super(`${what}: ${messageOf(cause)}`, { cause });
    this.sent = sent;
  }
}

/** The reply outgrew the limit that its caller set. */
export class ReplyTooLargeError extends Error {
  override readonly name = 'ReplyTooLargeError';
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** A stale `resourceVersion` or a failed precondition. A taken name is `isAlreadyExists` instead. */
export function isConflict(error: unknown): boolean {
  return hasStatus(error, 409) && !isAlreadyExists(error);
}

export function isNotFound(error: unknown): boolean {
  return hasStatus(error, 404);
}

export function isAlreadyExists(error: unknown): boolean {
  return error instanceof ApiError && error.status === 409 && error.reason === 'AlreadyExists';
}

/** The write failed as far as we saw, but the server may have stored it, or may still. */
export function mayHaveLanded(error: unknown): boolean {
  if (error instanceof TransportError) return error.sent;
  return error instanceof ApiError && (error.status >= 500 || error.status === 408);
}

/** Sending the same request again will get the same answer. */
export function isRefusal(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  return error.status >= 400 && error.status < 500 && !hasStatus(error, 401, 408, 409, 429);
}
