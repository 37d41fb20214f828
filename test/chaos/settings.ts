/** A whole number from the environment. Make passes an unset variable as empty text. */
export function wholeNumber(name: string, fallback: number): number {
  const text = process.env[name];
  if (!text) return fallback;
  if (!/^\d{1,9}$/.test(text)) throw new RangeError(`${name} must be a whole number, not ${JSON.stringify(text)}.`);
  return Number(text);
}
