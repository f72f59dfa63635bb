const MAX_MESSAGE_CHARS = 1000;

export type Mask = (text: string) => string;

/**
 * Makes a diagnostic fit to keep. It masks first, since a secret that was cut in two would no longer match.
 */
export function createMask(secrets: readonly string[]): Mask {
  const spellings = secrets
    .filter(Boolean)
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret)])
    .sort((a, b) => b.length - a.length);
  return (text) => {
    const masked = spellings
      .reduce((rest, secret) => rest.replaceAll(secret, '***'), text)
      .replace(/\b(Bearer|Basic) +[\w.~+/=-]+/gi, '$1 ***');
    const short = masked.length > MAX_MESSAGE_CHARS ? `${masked.slice(0, MAX_MESSAGE_CHARS)}…` : masked;
    return short.toWellFormed();
  };
}
