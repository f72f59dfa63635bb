/** A list that has a lower cap of its own gives smaller pages. */
const MAX_PAGE_SIZE = 1000;

/** The first page, with up to `limit` items of all the pages in it. */
export async function readPages<Page extends { nextPageToken: string }, Item>(
  limit: number,
  read: (page: { pageSize: number; pageToken: string }) => Promise<Page>,
  itemsOf: (page: Page) => Item[],
): Promise<Page> {
  const next = (count: number, pageToken: string) =>
    read({ pageSize: Math.min(MAX_PAGE_SIZE, limit - count), pageToken });
  const first = await next(0, '');
  const items = itemsOf(first);
  while (first.nextPageToken && items.length < limit) {
    const page = await next(items.length, first.nextPageToken);
    items.push(...itemsOf(page));
    first.nextPageToken = page.nextPageToken;
  }
  return first;
}
