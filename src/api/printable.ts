/** Users' text stays text: no character that a terminal acts on, or that reorders a line, is written as it is. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
const UNPRINTABLE_IN_LINE = new RegExp(`(?!\\n)${UNPRINTABLE.source}`, 'gu');

function hex(character: string): string {
  return character.charCodeAt(0).toString(16).padStart(4, '0');
}

export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${hex(character)}`);
}

const MAX_QUOTED = 300;

/**
 * For a whole text in a format that has escaped its values' line breaks. Within the double quotes of JSON and YAML the
 * escapes read back as the characters. `backslash` is how the format writes one.
 */
export function printableLines(text: string, backslash = '\\'): string {
  return text.replace(UNPRINTABLE_IN_LINE, (character) => `${backslash}u${hex(character)}`);
}

/** Another program's message, short enough to be quoted in a condition. */
export function clipped(text: string): string {
  return text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED - 1).toWellFormed()}…` : text;
}
