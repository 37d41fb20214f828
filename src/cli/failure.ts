/** A reason to stop that the user can act on. It is printed without a stack. */
export class Failure extends Error {
  readonly details: readonly string[];

  constructor(message: string, details: readonly string[] = []) {
    super(message);
    this.details = details;
  }

  /** Control characters are escaped: the text may come from a file or from a server. */
  render(): string {
    const lines = [`berth: ${this.message}`, ...this.details.map((detail) => `  ${detail}`)];
    return lines.map((line) => `${line.replace(/[\p{Cc}\p{Bidi_Control}]/gu, escapeCharacter)}\n`).join('');
  }
}

function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
