import { expect, it } from 'vitest';
import { Tracebacks } from './traceback.js';

const PYTHON = (code, exception) => `Traceback (most recent call last):
  File "/usr/lib/python3.11/socketserver.py", line 691, in process_request_thread
    self.finish_request(request, client_address)
  File "/app/a.py", line 9, in do_POST
    ${code}
    ^^^^
${exception}`;
const FRAME = '  File "/app/a.py", line 9, in do_POST';

it.each([
  [PYTHON('row["topic"]', "KeyError: 'topic'"), [FRAME, "KeyError: 'topic'"]],
  [PYTHON('row[gold]', "KeyError: 'Paris'"), [FRAME, 'KeyError']],
  [PYTHON('ask()', 'openai.APIError: no\nParis'), [FRAME, 'openai.APIError']],
  [
    'TypeError: no\nParis\n    at score (file:///app/a.js:3:9)\n    at Server.emit (node:events:524:28)',
    ['TypeError', '    at score (file:///app/a.js:3:9)'],
  ],
  [
    'Exception in thread "t" java.lang.IllegalStateException: Paris\n\tat A.run(A.java:4)',
    ['java.lang.IllegalStateException', '\tat A.run(A.java:4)'],
  ],
  [
    '2030/01/01 http: panic serving 127.0.0.1:9: Paris\nmain.run({0x1})\n\t/app/a.go:7 +0x1d',
    ['panic', '\t/app/a.go:7 +0x1d'],
  ],
  [`${PYTHON('a()', PYTHON('b()', 'OSError: no'))}\nValueError: Paris`, [FRAME, 'OSError', 'ValueError']],
  ['ValueError\nthe answer is\n  at 12:30', []],
])('gives a log each frame once, and no data (%#)', (output, expected) => {
  const lines = [];
  const read = new Tracebacks(({ logged }) => lines.push(logged)).createReader();
  for (const line of `${output}\nGET / 200\n`.repeat(3).split('\n')) read(line);
  expect(lines).toEqual(expected);
});
