const NAME = 'evalmesh.key';

export function storedKey(): string | null {
  return sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);
}

/** A key that is not remembered lasts as long as its tab. */
export function storeKey(key: string, remember: boolean): void {
  forgetKey();
  (remember ? localStorage : sessionStorage).setItem(NAME, key);
}

export function forgetKey(): void {
  sessionStorage.removeItem(NAME);
  localStorage.removeItem(NAME);
}

/** `evalmesh view` hands its key over in the fragment. Elsewhere, a link must not choose who is signed in. */
export function takeKeyFromUrl(): void {
  const key = new URLSearchParams(location.hash.slice(1)).get('key');
  if (!key) return;
  history.replaceState(null, '', location.pathname + location.search);
  if (location.hostname === '127.0.0.1') storeKey(key, true);
}
