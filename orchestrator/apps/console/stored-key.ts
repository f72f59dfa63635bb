// A page acts as the key that it was loaded with, and as no other. When that key changes, the page goes.
const KEY = 'evalmesh.key';
/** Names the browser's last sign-out. A tab's own key counts only if it was stored since then. */
const SIGN_OUT = 'evalmesh.sign-out';
/** Why the server refused this tab's last key. */
const REFUSAL = 'evalmesh.refusal';
/** What was typed on the Dispatch page. It may hold gold, so it goes when the key does. */
export const DRAFT = 'evalmesh.draft';
/** The last sign-out before the draft's key was stored. */
const DRAFT_SINCE = 'evalmesh.draft-since';

takeKeyFromUrl();
export const pageKey = storedKey();
export const lastRefusal = sessionStorage.getItem(REFUSAL);
if (!pageKey || sessionStorage.getItem(DRAFT_SINCE) !== lastSignOut(localStorage))
  sessionStorage.removeItem(DRAFT);
sessionStorage.setItem(DRAFT_SINCE, lastSignOut(localStorage));

/** A key that is not remembered lasts as long as its tab. */
export function storeKey(key: string, remember: boolean): void {
  sessionStorage.removeItem(KEY);
  sessionStorage.removeItem(REFUSAL);
  sessionStorage.setItem(SIGN_OUT, lastSignOut(localStorage));
  (remember ? localStorage : sessionStorage).setItem(KEY, key);
}

/** Signs out every tab, also one that is asleep or closed and later comes back with its session. */
export function signOut(): void {
  localStorage.removeItem(KEY);
  sessionStorage.removeItem(KEY);
  localStorage.setItem(SIGN_OUT, `${Math.random()}`);
  leaveIfKeyChanged();
}

/** For a key that the server refuses. Tabs that have another key stay. */
export function forgetPageKey(reason: string): void {
  if (pageKey) sessionStorage.setItem(REFUSAL, reason);
  for (const storage of [sessionStorage, localStorage])
    if (storage.getItem(KEY) === pageKey) storage.removeItem(KEY);
  leaveIfKeyChanged();
}

export function leaveIfKeyChanged(): boolean {
  if (storedKey() === pageKey) return false;
  sessionStorage.removeItem(DRAFT);
  // A reload drops all that the key could see, but leaves it on screen until the server has answered.
  document.body.replaceChildren();
  location.reload();
  return true;
}

function storedKey(): string | null {
  const own = lastSignOut(sessionStorage) === lastSignOut(localStorage) ? sessionStorage.getItem(KEY) : null;
  return own ?? localStorage.getItem(KEY);
}

function lastSignOut(storage: Storage): string {
  return storage.getItem(SIGN_OUT) ?? '';
}

/** `evalmesh view` hands its key over in the fragment. Elsewhere, a link must not choose who is signed in. */
function takeKeyFromUrl(): void {
  const key = new URLSearchParams(location.hash.slice(1)).get('key');
  if (!key) return;
  history.replaceState(null, '', location.pathname + location.search);
  if (location.hostname === '127.0.0.1') storeKey(key, true);
}
