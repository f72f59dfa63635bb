import { useMutation } from '@tanstack/react-query';
import { refuse } from '../../../../schemas/errors.js';
import { api } from '../api.js';
import type { Params } from '../paths.js';
import { readForm } from '../route.js';
import { lastRefusal, storeKey } from '../stored-key.js';
import { Message, Problem } from '../ui/load.js';

async function signIn({ key: typed = '', remember }: Params): Promise<void> {
  const key = typed.trim();
  if (!/^[!-~]+$/.test(key)) refuse([], 'a key has no spaces or special characters; paste it again');
  await api.admin.whoAmI({}, { headers: { authorization: `Bearer ${key}` } });
  storeKey(key, remember !== undefined);
  location.reload();
}

export function SignIn() {
  const { mutate, error, isIdle, isPending } = useMutation({ mutationFn: signIn });
  return (
    <main className="sign-in">
      <title>Sign in · evalmesh</title>
      <form className="card" onSubmit={(event) => mutate(readForm(event))}>
        <h1>Sign in to evalmesh</h1>
        {lastRefusal && isIdle && (
          <div className="banner unsure" role="alert">
            <h2>You were signed out</h2>
            <Message text={lastRefusal} />
          </div>
        )}
        <label className="field">
          API key
          <input name="key" type="password" autoComplete="current-password" required />
        </label>
        <label className="row">
          <input name="remember" type="checkbox" />
          Stay signed in on this browser
        </label>
        <button type="submit" className="primary" disabled={isPending}>
          Sign in
        </button>
        {error && <Problem error={error} />}
        <p className="muted">
          An admin makes keys with <code>evalmesh keys create</code>. For local runs, open the link that{' '}
          <code>evalmesh view</code> prints.
        </p>
      </form>
    </main>
  );
}
