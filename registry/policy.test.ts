import { expect, it } from 'vitest';
import { parseAddress } from './address.js';
import { compilePolicy } from './policy.js';

// The policy only reads text: nothing here is looked up or connected to.
const admits = (policy, address, tenant = 'acme') => !compilePolicy(policy)(tenant, parseAddress(address));

it.each([
  [undefined, 'http://localhost:8081', true],
  [undefined, 'http://127.0.0.2', true],
  [undefined, 'http://[::1]:1', true],
  [undefined, 'http://192.0.2.1', false],
  [undefined, 'http://localhost.example', false],
  [undefined, 'http://127.0.0.1.example', false],
  [['*.svc.example'], 'https://Solver.svc.example/v1', true],
  [['*.svc.example'], 'https://a.b.svc.example', false],
  [['*.svc.example'], 'https://solver.svcxexample', false],
  [['*.svc.example'], 'http://localhost', false],
  [['*.*.*.*'], 'http://192.0.2.1', false],
  [['solver.example:443'], 'https://solver.example', true],
  [['solver.example:443'], 'http://solver.example', false],
  [['192.0.2.0/25:81'], 'http://192.0.2.127:81', true],
  [['192.0.2.0/25:81'], 'http://192.0.2.128:81', false],
  [['192.0.2.1'], 'http://0xc0000201', true],
  [['[2001:db8::]/32'], 'http://[2001:db8::5]', true],
  [['[::]/0'], 'http://192.0.2.1', false],
])('the endpoint rules %j on %s give %s', (allowEndpoints, url, expected) => {
  expect(admits({ allowEndpoints }, url)).toBe(expected);
});

it.each([
  [undefined, 'env:TOKEN', false],
  [['env:SERVICE_*'], 'env:SERVICE_A', true],
  [['env:SERVICE_*'], 'env:MY_SERVICE_A', false],
  [['file:/secrets/{tenant}/*'], 'file:/secrets/acme/token', true],
  [['file:/secrets/{tenant}/*'], 'file:/secrets/other/token', false],
  [['file:/secrets/{tenant}/*'], 'file:/secrets/acme/deep/token', false],
  [['file:/secrets/*/*'], 'file:/secrets/../token', false],
])('the secret patterns %j on %s give %s', (allowSecrets, tokenRef, expected) => {
  expect(admits({ allowSecrets }, { url: 'http://localhost', tokenRef })).toBe(expected);
});

it("takes a tenant's name as text", () => {
  const address = { url: 'http://localhost', tokenRef: 'file:/secrets/acme/token' };
  for (const tenant of ['*', '.*', 'a.me'])
    expect(admits({ allowSecrets: ['file:/secrets/{tenant}/*'] }, address, tenant)).toBe(false);
});

it('refuses a rule that it cannot read', () => {
  for (const rule of ['http://solver.example', '192.0.2.0/33', 'name/8', '::1', ''])
    expect(() => compilePolicy({ allowEndpoints: [rule] })).toThrow('the endpoint rule');
  expect(() => compilePolicy({ allowSecrets: ['TOKEN'] })).toThrow('env:NAME');
});
