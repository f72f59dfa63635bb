import { expect, it, onTestFinished } from 'vitest';
import { echo, startSdk } from '../../../test/support/services.js';
import { Pool } from './pool.js';

it('drops an idle endpoint and its connection, keeps a busy one, and lets a holder connect again', async () => {
  const { url } = await startSdk(echo());
  const pool = new Pool();
  onTestFinished(() => pool.close());
  const get = (tenant) => pool.get(tenant, 'executor', { url });
  const [idle, busy] = [get('idle'), get('busy')];
  await Promise.all([idle.check(), busy.check()]);
  busy.calls++;
  pool.sweep();
  expect(idle.connection).toBeDefined();
  pool.sweep();
  expect([idle.connection, busy.connection]).toEqual([undefined, expect.anything()]);
  expect([get('idle') === idle, get('busy') === busy]).toEqual([false, true]);

  const { revision } = idle;
  const connection = await idle.check();
  expect([connection.isUsable, idle.revision]).toEqual([true, revision]);
  pool.close();
  expect(connection.isUsable).toBe(false);
});
