/** Reads "branch=main team=web search". A value runs up to the next KEY=. */
export function parseTags(text = ''): Record<string, string> {
  const pairs = text
    .trim()
    .split(/\s+(?=[^\s=]+=)/)
    .filter(Boolean);
  return Object.fromEntries(
    pairs.map((pair) => {
      const [key, ...value] = pair.split('=');
      return [key, value.join('=')];
    }),
  );
}
