import { refuse } from '../../schemas/errors.js';

export interface PageRequest {
  pageSize?: number;
  pageToken?: string;
}

/** For a list that never changes, where a position is token enough. */
export function pageOf<T>(
  items: { length: number; slice(from: number, to: number): Iterable<T> },
  { pageSize, pageToken }: PageRequest,
): { items: T[]; nextPageToken: string } {
  if (pageToken && !/^\d{1,9}$/.test(pageToken)) refusePageToken();
  const from = Number(pageToken ?? 0);
  const to = from + Math.min(pageSize || 50, 1000);
  return { items: [...items.slice(from, to)], nextPageToken: to < items.length ? String(to) : '' };
}

export function refusePageToken(): never {
  refuse(['pageToken'], 'is not one that a list gave; leave it out to start again');
}
