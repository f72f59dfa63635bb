// Sizes as people write them. As in NATS's own settings, a KB is 1,024 bytes.
const UNITS = ['B', 'KB', 'MB', 'GB', 'TB'];

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(1, bytes)) / 10), UNITS.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${UNITS[power]}`;
}

export function parseBytes(text: string): number | undefined {
  const [, number, unit = ''] = text.match(/^(\d+(?:\.\d+)?) ?([KMGT]?)i?B$/i) ?? [];
  const bytes = Math.round(Number(number) * 1024 ** UNITS.indexOf(`${unit.toUpperCase()}B`));
  return Number.isSafeInteger(bytes) ? bytes : undefined;
}
