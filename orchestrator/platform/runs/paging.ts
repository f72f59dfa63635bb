import { refuse } from '../../../schemas/errors.js';

export interface PageRequest {
  pageSize?: number;
  pageToken?: string;
}

export interface PageSizes {
  byDefault: number;
  max: number;
}

const USUAL_SIZES: PageSizes = { byDefault: 50, max: 500 };

export function sizeOfPage(asked: number | undefined, { byDefault, max } = USUAL_SIZES): number {
  return Math.min(asked || byDefault, max);
}

/** For a list that changes only at its end, where a position is token enough. */
export function pageOf<T>(
  items: { length: number; slice(from: number, to: number): Iterable<T> },
  { pageSize, pageToken }: PageRequest,
  sizes?: PageSizes,
): { items: T[]; nextPageToken: string } {
  if (pageToken && !/^\d{1,9}$/.test(pageToken)) refusePageToken();
  const from = Number(pageToken ?? 0);
  const to = from + sizeOfPage(pageSize, sizes);
  return { items: [...items.slice(from, to)], nextPageToken: to < items.length ? String(to) : '' };
}

export function refusePageToken(): never {
  refuse(['pageToken'], 'is not one that a list gave; leave it out to start again');
}
